#include "core/base/platform/system.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/run/verify.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class PrecisionTest : public GpuSuite {
    Q_OBJECT

    static Plan allAs(Precision precision, Placement placement) {
        placement.precision = precision;
        return {{"", placement}};
    }

    static RunInputs inputsFor(const std::string& name) { return {expectedTensor(name, "input_ids"), {}, 5}; }

    /// What keeping a matrix in that precision leaves of it.
    static at::Tensor rounded(const at::Tensor& matrix, Precision precision) {
        if (precision == Precision::BFloat16) return matrix.to(at::kBFloat16).to(at::kFloat);
        if (precision == Precision::Float16) return matrix.to(at::kHalf).to(at::kFloat);
        const at::Tensor scales = matrix.abs().amax(1, true) / (precision == Precision::Int8 ? 127 : 448);
        const at::Tensor codes = precision == Precision::Int8
                                     ? (matrix / scales).round()
                                     : (matrix / scales).to(at::kFloat8_e4m3fn).to(at::kFloat);
        return codes * scales;
    }

    /// Replaces each matrix of a model's one file.
    static void rewrite(const std::filesystem::path& model,
                        const std::function<at::Tensor(const at::Tensor&)>& change) {
        std::vector<std::pair<std::string, at::Tensor>> tensors;
        for (const auto& [name, location] : readSafetensors(model / "model.safetensors"))
            tensors.emplace_back(
                name, location.shape.size() == 2 ? change(readTensor(location)) : readTensor(location));
        saveTensors(model / "model.safetensors", tensors);
    }

    static std::map<std::filesystem::path, std::string> cachedFiles() {
        std::map<std::filesystem::path, std::string> files;
        for (const auto& entry : std::filesystem::directory_iterator(ownCacheFolder() / "converted"))
            files[entry.path()] = split(InputFile(entry.path()).identity(), ' ').front();
        return files;
    }

private Q_SLOTS:
    void cleanup() {
        std::filesystem::remove_all(ownCacheFolder() / "converted");
        qunsetenv("LAYERLANE_CONVERTED_LIMIT");
    }

    void matricesAreRoundedAndNothingElseOnEveryLane() {
        for (const std::string name : {"gpt2", "qwen3"}) {
            OpenModel model(fixtureModel(name));
            for (const Precision precision :
                 {Precision::BFloat16, Precision::Float16, Precision::Float8, Precision::Int8}) {
                const TemporaryFolder folder;
                rewrite(copyOfModel(name, folder.path()),
                        [&](const at::Tensor& matrix) { return rounded(matrix, precision); });
                OpenModel reference({ModelReference::Kind::Path, utf8(folder.path() / name), ""});
                const at::Tensor expected =
                    generate(reference, {{"", Placement::cpu()}}, inputsFor(name)).logits;
                for (const Lane device : {Lane::cpu(), gpuLane(0)}) {
                    const at::Tensor resident =
                        generate(model, allAs(precision, {device, device}), inputsFor(name)).logits;
                    VERIFY_CLOSE(resident, expected, 1e-4);
                    for (const Lane lane : {Lane::cpu(), Lane::disk()})
                        QVERIFY(generate(model, allAs(precision, {lane, device}), inputsFor(name))
                                    .logits.equal(resident));
                }
            }
        }
    }

    void weightsStaySmallOnTheirLane() {
        OpenModel model(fixtureModel("mistral"));
        const ModuleId up = model.outline().find("model.layers.0.mlp.up_proj").value_or(rootModule);
        for (const Placement& placement : {onGpu(0), Placement::cpu(), Placement::disk()}) {
            const Generated run = generate(model, allAs(Precision::Int8, placement), inputsFor("mistral"));
            QCOMPARE(run.profile[up].memory.weights, 20 * 24 + 20 * 4);
        }
        const Plan plan{{"", Placement::cpu()}, {"lm_head", {Lane::disk(), Lane::cpu(), Precision::Int8}}};
        QCOMPARE(generate(model, plan, inputsFor("mistral")).result.diskBytesPerToken, 53 * 24 + 53 * 4);
    }

    void aPrecisionThatSavesNothingChangesNothing() {
        OpenModel model(fixtureModel("llama", "bfloat16"));
        const at::Tensor plain = generate(model, {{"", Placement::cpu()}}, inputsFor("llama")).logits;
        QVERIFY(generate(model, allAs(Precision::Float16, Placement::cpu()), inputsFor("llama"))
                    .logits.equal(plain));
    }

    void theCacheIsReusedUntilTheCheckpointChanges() {
        const TemporaryFolder folder;
        const ModelReference copy{ModelReference::Kind::Path, utf8(copyOfModel("mistral", folder.path())),
                                  ""};
        const auto logitsOn = [&](Placement placement) {
            OpenModel model(copy);
            return generate(model, allAs(Precision::Int8, placement), inputsFor("mistral")).logits;
        };
        const at::Tensor first = logitsOn(Placement::disk());
        const auto files = cachedFiles();
        QCOMPARE(files.size(), 2 + 2 * 7);
        QVERIFY(logitsOn(Placement::disk()).equal(first));
        QCOMPARE(cachedFiles(), files);

        rewrite(folder.path() / "mistral", [](const at::Tensor& matrix) { return -matrix; });
        QVERIFY(logitsOn(Placement::disk()).equal(logitsOn(Placement::cpu())));
        QCOMPARE(cachedFiles().size(), 2 * files.size());
    }

    void withoutRoomInTheCacheTheAnswerIsTheSame() {
        qputenv("LAYERLANE_CONVERTED_LIMIT", "8KiB");
        OpenModel model(fixtureModel("gpt2"));
        const Warnings warnings;
        const at::Tensor expected =
            generate(model, allAs(Precision::Float8, Placement::cpu()), inputsFor("gpt2")).logits;
        QVERIFY(generate(model, allAs(Precision::Float8, Placement::disk()), inputsFor("gpt2"))
                    .logits.equal(expected));
        VERIFY_CONTAINS(warnings.text, "limit of 8.00 KiB");
        QCOMPARE(std::ranges::count(warnings.text, '\n'), 1);
    }

    void removingTheHooksRestoresExactWeights() {
        const TemporaryFolder folder;
        Linear layer(40, 30);
        const at::Tensor input = at::randn({2, 40});
        const at::Tensor plain = layer(input);
        VERIFY_THROWS(InputError, "Give an offload folder",
                      dispatch(layer, allAs(Precision::Int8, onGpu(0))));
        dispatch(layer, allAs(Precision::Int8, onGpu(0)), {.offloadFolder = folder.path()});
        QVERIFY(!layer(input).equal(plain));
        removeHooks(layer);
        QVERIFY(layer(input).equal(plain));
    }

    void verifyReportsTheCost() {
        OpenModel model(fixtureModel("llama"));
        const RunInputs inputs{expectedTensor("llama", "input_ids"), {}, 1};
        const at::Tensor ours = generate(model, allAs(Precision::Int8, Placement::cpu()), inputs)
                                    .logits.select(1, 0)
                                    .to(at::kDouble);
        const at::Tensor theirs = expectedTensor("llama", "step_logits").select(1, 0).to(at::kDouble);
        const auto divergence =
            (theirs.softmax(1) * (theirs.log_softmax(1) - ours.log_softmax(1))).sum(1).mean().item<double>();

        const Verdict verdict = verifyPlan(model, inputs, detectMachine());
        QCOMPARE(verdict.kind, Verdict::Kind::WithinTolerance);
        const AccuracyCost cost = verdict.cost.value_or(AccuracyCost());
        QCOMPARE(cost.tokens, 2);
        QCOMPARE(cost.sameTokens, ours.argmax(1).eq(theirs.argmax(1)).sum().item<int64_t>());
        QCOMPARE_LT(std::abs(cost.divergence / divergence - 1), 0.01);
        VERIFY_CONTAINS(verdict.describe(), "KL divergence");
    }
};

LAYERLANE_SUITE(PrecisionTest)

}  // namespace layerlane::test

#include "precision_test.moc"
