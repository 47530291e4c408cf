#include <ATen/ATen.h>

#include <numeric>

#include "core/base/platform/temporary_folder.h"
#include "core/engine/quality/measure_losses.h"
#include "core/plan/project/project.h"
#include "tests/engine/command_line.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class QualityTest : public SimulatedSuite {
    Q_OBJECT

    /// Long enough that the model need not write on from it.
    static Workload sampleFor(const OpenModel& model) {
        Workload workload;
        for (int64_t position = 0; position < std::min<int64_t>(model.summary().positionLimit, 256);
             ++position)
            workload.inputIds.push_back((position * position + 3) % model.summary().vocabulary);
        return workload;
    }

    /// From two ordinary runs, of which one has that plan.
    static double divergenceOfRun(OpenModel& model, const Workload& workload, const Plan& plan) {
        model.setExactProducts(true);
        const auto logarithms = [&](const Plan& placed) {
            model.place(placed);
            const c10::InferenceMode inference;
            Session session(model.module(), std::ssize(workload.inputIds), RunShape::usualChunk);
            const at::Tensor ids = at::tensor(workload.inputIds, at::kLong).unsqueeze(0);
            return session.feed({.ids = ids, .allLogits = true})[0].to(at::kDouble).log_softmax(1);
        };
        const at::Tensor truth = logarithms({{"", Placement::cpu()}});
        const at::Tensor rounded = logarithms(plan);
        const c10::InferenceMode inference;
        return (truth.exp() * (truth - rounded)).sum(1).mean().item<double>();
    }

    static double totalAt(const Losses& losses, Precision precision) {
        double total = 0;
        for (const Losses::Group& group : losses.groups) total += group.at(precision);
        return total;
    }

private Q_SLOTS:
    void theSharesAddUpToWhatARunLoses() {
        Engine engine;
        OpenModel& model = engine.open({});
        const Workload workload = sampleFor(model);
        const Losses losses = measureLosses(engine, model, workload, {});
        QCOMPARE(losses.tokens, 256);
        QVERIFY(losses.suit(model.outline(), matrixGroupsOf(model.outline())));
        // The coarsest is measured as a whole, and the others are scaled from it.
        for (const auto& [precision, slack] :
             {std::pair(Precision::Q4_K, 0.01), {Precision::Q6_K, 0.3}, {Precision::Int8, 0.3}})
            QCOMPARE_LT(std::abs(totalAt(losses, precision) /
                                     divergenceOfRun(model, workload, {{"", {.precision = precision}}}) -
                                 1),
                        slack);
    }

    void everyKindOfMatrixIsRoundedAsARunRoundsIt_data() {
        QTest::addColumn<QString>("path");
        for (const char* name : {"gpt2", "gemma3", "gemma4", "qwen3_5_moe_vl", "gpt_oss", "deepseek_v32",
                                 "deepseek_v4", "nemotron_h_latent", "llama4", "qwen4_exp", "glm5_next"})
            QTest::newRow(name) << QStringLiteral("models/") + name;
        QTest::newRow("a GGUF") << "gguf/models/llama.gguf";
    }

    void everyKindOfMatrixIsRoundedAsARunRoundsIt() {
        QFETCH(const QString, path);
        Engine engine;
        // In float32 and without rounded inputs, the two ways differ by nothing but the weights.
        OpenModel& model =
            engine.open({ModelReference::Kind::Path, utf8(fixture(path.toStdString())), "float32"});
        model.setExactProducts(true);
        const Workload workload = sampleFor(model);
        const Losses losses = measureLosses(engine, model, workload, {});
        const std::vector<MatrixGroup> matrices = matrixGroupsOf(model.outline());
        Plan coarsest{{"", Placement::cpu()}};
        for (const MatrixGroup& group : matrices) {
            const bool takesBlocks = static_cast<bool>(group.encodingAs(model.outline(), Precision::Q4_K));
            for (const ModuleId id : group.modules)
                coarsest.set(model.outline()[id].path,
                             {.precision = takesBlocks ? Precision::Q4_K : Precision::Int8});
        }
        const std::vector<double> shares = losses.under(Layout(model.outline(), coarsest), matrices);
        const double total = std::reduce(shares.begin(), shares.end());
        QCOMPARE_LT(std::abs(total / divergenceOfRun(model, workload, coarsest) - 1), 0.01);
    }

    void thePlacesDoNotMatter() {
        Engine engine;
        OpenModel& model = engine.open(ModelReference::parse(utf8(fixture("models/qwen3_moe"))));
        const Workload workload{.inputIds = {1, 2, 3}};
        const Losses inRam = measureLosses(engine, model, workload, {});
        QCOMPARE(inRam.tokens, std::min<int64_t>(model.summary().positionLimit, 512) / 2);
        const Losses onGpu = measureLosses(engine, model, workload, {.simulatedGpus = {gibibyte}});
        QCOMPARE_LT(std::abs(totalAt(onGpu, Precision::Int8) / totalAt(inRam, Precision::Int8) - 1), 0.01);
        VERIFY_THROWS(InputError, "does not fit",
                      measureLosses(engine, model, workload, {.budgets = {{Lane::cpu(), kibibyte}}}));
        VERIFY_THROWS(InputError, "continues text",
                      measureLosses(engine, engine.open(ModelReference::parse(utf8(fixture("models/bert")))),
                                    workload, {}));
    }

    void theCommandLineMeasuresMixesAndAdvises() {
        const TemporaryFolder folder;
        const auto run = [&](const QString& words) { return CommandLine(folder.path(), words).finish(); };
        const Json mixed =
            run("quality demo --max-memory cpu=90MiB --size 20MiB -o mix.layerlane --json").json();
        QCOMPARE_LE(mixed["mix"]["bytes"].get<int64_t>(), 20 * mebibyte);
        QCOMPARE_GT(mixed["mix"]["bytes"].get<int64_t>(), 19 * mebibyte);
        COMPARE_JSON(Project::load(folder.path() / "mix.layerlane").losses.toJson()["matrices"],
                     mixed["matrices"]);
        VERIFY_CONTAINS(run("export mix.layerlane --to llama-quantize").output, "--tensor-type '^blk");
        const auto again = run("quality mix.layerlane --least-loss");
        VERIFY_CONTAINS(again.output, "The mix fits in RAM");
        QVERIFY(again.errors.find("Measuring") == std::string::npos);

        const Json advice = run(R"(advise demo --machine "a 4090 with 64 GB" --context 256 --json)").json();
        QCOMPARE(advice["rows"].back()["store_as"].get<std::string>(), "q4_k");
        QCOMPARE(advice["rows"][0]["cells"][0]["memory"].get<std::string>(), "on the GPU");
        VERIFY_CONTAINS(run("advise demo --max-memory cpu=50MiB --context 64").output, "more RAM");
    }
};

LAYERLANE_SUITE(QualityTest)

}  // namespace layerlane::test

#include "quality_test.moc"
