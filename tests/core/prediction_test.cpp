#include "core/plan/cost/prediction.h"

#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/plan/machine/machine_description.h"
#include "core/report/profile/refinement.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class PredictionTest : public QObject {
    Q_OBJECT

    static constexpr double modelBytes = (2 * 50 + 12 * 30) * mebibyte;

    static bool isNear(double actual, double expected, double share = 0.01) {
        return std::abs(actual / expected - 1) <= share;
    }

    /// With round rates and no overheads.
    static Machine machine() {
        Machine result = toyMachine({{Lane::gpu(0), gibibyte}, {Lane::cpu(), gibibyte}});
        result.lanes[0].rates = {Rates::Source::Datasheet, 500e9, 1e13, 1e13, 10e9};
        result.lanes[1].rates = {Rates::Source::Measured, 20e9, 1e11, 1e11};
        result.lanes[2].rates = {Rates::Source::Measured, 2e9, 1, 1, 8e9};
        return result;
    }

    Prediction predict(const Plan& plan, const Machine& on = machine()) const {
        return {Layout(outline_, plan), on, {1, 1, 2}};
    }

    const Outline outline_ = toyOutline();

private Q_SLOTS:
    void aTokenTakesItsBytesOverTheSlowestRateOnTheirWay() {
        for (const auto& [placement, rate, limit] :
             {std::tuple(Placement::cpu(), 20e9, "the CPU's memory bandwidth"),
              std::tuple(Placement::disk(), 2e9, "the disk"),
              std::tuple(Placement::cpu(Lane::gpu(0)), 10e9, "copying to GPU 0")}) {
            const PredictedPass token = predict({{"", placement}}).token;
            QVERIFY2(isNear(token.seconds(), modelBytes / rate), limit);
            QCOMPARE(token.limit.describe(), limit);
            QVERIFY(isNear(token.modules[outline_.layers()[3]].total(), 30 * mebibyte / rate));
        }
        QCOMPARE(predict({{"", Placement::disk()}}).token.diskBytes, modelBytes);
        QCOMPARE(predict({{"", Placement::cpu()}}).describeBasis(), "from this machine's measured rates");
        QCOMPARE(predict({{"", Placement::cpu()}, {"head", Placement::gpu(0)}}).describeBasis(),
                 "from datasheet figures");
    }

    void aLongPromptTakesItsArithmetic() {
        const Outline outline({{.demands = {.takesRows = true},
                                .tensors = {{"weight", {4096, 4096}, "float32", 64 * mebibyte, "weight"}}}});
        const PredictedPass prompt =
            Prediction(Layout(outline, {{"", Placement::cpu()}}), machine(), {2, 1024, 0}).prompt;
        QVERIFY(isNear(prompt.seconds(), 2.0 * 4096 * 4096 * 2048 / 1e11));
        QCOMPARE(prompt.limit.describe(), "the CPU's arithmetic");
    }

    void spreadDiskLayersHideMoreOfTheirReading() {
        const auto withOnDisk = [&](std::initializer_list<int> layers) {
            Plan plan{{"", Placement::cpu()}};
            for (const int layer : layers) plan.set(concat("layers.", layer), Placement::disk());
            return predict(plan).token.seconds();
        };
        QCOMPARE_LT(withOnDisk({0, 4, 8}), withOnDisk({9, 10, 11}));
        QCOMPARE_GE(withOnDisk({0, 4, 8}), 90 * mebibyte / 2e9);
    }

    void readingAndComputingSlowEachOtherForAsLongAsTheyOverlap() {
        Machine contended = machine();
        contended.lanes[2].rates.contention = 0.5;
        QVERIFY(isNear(predict({{"", Placement::disk()}}, contended).token.seconds(),
                       modelBytes / 2e9 + 0.5 * modelBytes / 20e9));

        contended.lanes[2].rates.shallowShare = 0.5;
        QCOMPARE(contended.lanes[2].rates.readingRate(Rates::shallowRing), 1e9);
        QCOMPARE(contended.lanes[2].rates.readingRate(gibibyte), 2e9);
    }

    void aRunRefinesThePredictionOfOtherPlans() {
        const Layout layout(outline_, {{"", Placement::cpu()}, {"layers", Placement::disk()}});
        RunProfile profile(outline_.size());
        // As if memory gave 10 GB/s and the disk 0.5.
        for (const int64_t step : {0, 1}) {
            ModuleTimes whole;
            for (const ModuleId layer : outline_.layers()) {
                const auto bytes = static_cast<double>(outline_[layer].bytes);
                const ModuleTimes times{bytes / 10e9, 0,
                                        layout[layer].lane.isDisk() ? bytes / 0.5e9 - bytes / 10e9 : 0};
                profile.add({layer, step, 0, times});
                whole += times;
            }
            profile.add({rootModule, step, 0, whole});
        }
        RunResult result{.sequences = {{1, 2, 3}},
                         .promptTokens = 1,
                         .secondsPerToken = profile[rootModule].generation.total()};
        const Machine refined = refinedBy(machine(), layout, result, profile);
        QVERIFY(isNear(Prediction(layout, refined, result.shape()).token.seconds(),
                       profile[rootModule].generation.total()));
        QVERIFY(
            isNear(predict({{"", Placement::disk()}}, refined).token.seconds(), modelBytes / 0.5e9, 0.05));
        QVERIFY(isNear(predict({{"", Placement::cpu()}}, refined).token.seconds(), modelBytes / 10e9, 0.2));
        QCOMPARE(predict({{"", Placement::disk()}}, refined).basis, Rates::Source::Refined);

        result.simulated = true;
        COMPARE_JSON(refinedBy(machine(), layout, result, profile).toJson(), machine().toJson());
    }

    void aDescribedMachineStandsInForThisOne() {
        const TemporaryFolder folder;
        const std::string file = utf8(folder.path() / "box.json");
        writeTextFile(
            file,
            R"({"gpus": ["RTX-4090", {"preset": "t4", "memory": "7.5G"}, {"memory": "8 gb"}], "disk": {"read_gb_per_s": 7}})");
        const MachineSettings settings{.described = MachineDescription::fromArgument(file)};
        const Machine described = machine().with(settings);
        QCOMPARE(described.gpuCount(), 3);
        QCOMPARE(described.lanes[0].name, "RTX 4090, 24.0 GiB, datasheet figures");
        QCOMPARE(described.lanes[0].budget, (24 * gibibyte - 512 * mebibyte) / 10 * 9);
        QCOMPARE(described.lanes[1].capacity, 7500000000);
        QCOMPARE(described.lanes[1].rates.source, Rates::Source::Described);
        QCOMPARE(described.lanes[2].rates.source, Rates::Source::Typical);
        QCOMPARE(described.ratesOf(Lane::cpu()).bytesPerSecond, 20e9);
        QCOMPARE(described.ratesOf(Lane::disk()).bytesPerSecond, 7e9);
        QCOMPARE(settings.forRunningOn(machine()).simulatedGpus.size(), 3);
    }

    void aBadMachineIsRefusedByItsKey() {
        const auto read = [](const char* text) {
            const Json json = parseJson(text, "box.json");
            MachineDescription::fromJson(JsonView(json, "box.json"));
        };
        VERIFY_THROWS(InputError, "describes no machine", read(R"({"model_type": "gpt2"})"));
        VERIFY_THROWS(InputError, "rtx-3060", read(R"({"gpus": ["rtx-9999"]})"));
        VERIFY_THROWS(InputError, "fp32_tflops", read(R"({"cpu": {"memory": 1, "fp32_tflops": 0}})"));
        VERIFY_THROWS(InputError, "read_gb_per_s", read(R"({"disk": {"read_gb_per_s": NaN}})"));
        VERIFY_THROWS(InputError, "neither a machine's file nor a list of presets",
                      MachineDescription::fromArgument("t4,t5"));
    }
};

LAYERLANE_SUITE(PredictionTest)

}  // namespace layerlane::test

#include "prediction_test.moc"
