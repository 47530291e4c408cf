#include <QRandomGenerator>

#include "core/device/cuda/requirements.h"
#include "core/device/out_of_memory.h"
#include "core/engine/engine.h"
#include "core/kernels/fused_attention.h"
#include "core/plan/cost/prediction.h"
#include "core/report/protocol/messages.h"
#include "tests/engine/command_line.h"
#include "tests/engine/support.h"
#include "tests/support/stand_in_cuda.h"

namespace layerlane::test {

/// What is particular to real cards, as far as it can be tried without one.
class CudaTest : public SimulatedSuite {
    Q_OBJECT

    using Ended = CommandLine::Outcome;

    static Ended runStandIn(const QStringList& arguments) {
        return CommandLine(arguments, StandInCuda::path()).finish();
    }

    static Ended onLlama(const char* command, const QStringList& flags = {}) {
        return runStandIn(
            QStringList{command, QString::fromStdString(fixtureModel("llama").location), "--json"} + flags);
    }

    /// The cases that fail in one part of the check.
    static std::string failuresIn(const char* part) {
        std::string failures;
        for (const std::string& line : split(runStandIn({"check-gpu", "--part", part}).output, '\n')) {
            const std::optional<protocol::Event> event = protocol::decodeEvent(line);
            const auto* found = event ? std::get_if<protocol::Found>(&event->body) : nullptr;
            if (found != nullptr && !found->finding.passed)
                failures += concat(found->finding.name, ": ", found->finding.detail, "\n");
        }
        return failures;
    }

    static Ended allocate(int64_t limit, const std::vector<int64_t>& sizes) {
        QStringList arguments{QString::number(limit)};
        for (const int64_t bytes : sizes) arguments << QString::number(bytes);
        return CommandLine(arguments, QCoreApplication::applicationDirPath() + "/allocator_probe").finish();
    }

private Q_SLOTS:
    void whatCannotBeUsedIsNamedWithWhatIsNeeded_data() {
        QTest::addColumn<std::string>("machine");
        QTest::addColumn<std::string>("message");
        QTest::newRow("old driver")
            << dumpJson(StandInCuda::oldDriver())
            << std::string(
                   "The NVIDIA driver is 535.247.01 (for CUDA 12.2), and this build needs 580 or later (for "
                   "CUDA 13). Install a newer driver, or build");
        QTest::newRow("old card") << dumpJson(StandInCuda::oldCard())
                                  << std::string(
                                         "Tesla P40 has compute capability 6.1, and this build needs 7.5 or "
                                         "higher. To use it, build");
        Json both = StandInCuda::oldDriver();
        both.update(StandInCuda::oldCard());
        QTest::newRow("both") << dumpJson(both)
                              << std::string("A newer one would not be enough: Tesla P40 has");
        QTest::newRow("no libraries")
            << std::string(R"({"has_libraries": false})") << std::string("Run layerlane-get-cuda");
        QTest::newRow("old card first")
            << dumpJson({{"cards", Json::array({StandInCuda::card("GTX 1080", 61),
                                                StandInCuda::card("RTX 3090", 86)})}})
            << std::string("set CUDA_VISIBLE_DEVICES=1.");
        QTest::newRow("card without kernels")
            << dumpJson({{"cards", Json::array({StandInCuda::card("Thor", 110)})}})
            << std::string("has kernels for 7.5, 8.0, 8.6, 9.0, 10.0, 12.0 only");
    }

    void whatCannotBeUsedIsNamedWithWhatIsNeeded() {
        SKIP_WITHOUT_STAND_IN();
        QFETCH(const std::string, machine);
        QFETCH(const std::string, message);
        const StandInCuda cuda(parseJson(machine, "machine"));
        const Ended planned = onLlama("plan");
        VERIFY_CONTAINS(planned.errors, message);
        QVERIFY(planned.status == 0 && !planned.json()["lanes"].contains("0"));
        const Ended checked = runStandIn({"check-gpu"});
        VERIFY_CONTAINS(checked.output, message);
        QCOMPARE(checked.status, 1);
    }

    void noDriverFailsTheCheckAndTroublesNobodyElse() {
        SKIP_WITHOUT_STAND_IN();
        const StandInCuda cuda(Json{{"cuda", 0}});
        QCOMPARE(onLlama("plan").errors, "");
        const Ended checked = runStandIn({"check-gpu", "--json"});
        QVERIFY(checked.status == 1 && checked.json()["passed"] == false);
        VERIFY_CONTAINS(dumpJson(checked.json()["cases"]), "No NVIDIA driver is installed");
    }

    void aCuda12BuildTakesOlderDriversAndCards() {
        cuda::Requirements requirements(12060);
        requirements.narrowTo(
            "-gencode;arch=compute_50,code=sm_50;-gencode;arch=compute_60,code=sm_60;"
            "-gencode;arch=compute_90,code=sm_90a;-gencode;arch=compute_90,code=compute_90");
        QCOMPARE(requirements.faultOf(cuda::Driver{"535.247.01", 12020}, {}), "");
        VERIFY_CONTAINS(requirements.faultOf(cuda::Driver{"470.256.02", 11040}, {}),
                        "needs 525 or later (for CUDA 12). Install a newer driver.");
        QCOMPARE(requirements.faultOf({"Tesla P40", {6, 1}}), "");
        QCOMPARE(requirements.faultOf({"RTX 5090", {12, 0}}), "");
        VERIFY_CONTAINS(requirements.faultOf({"Tesla K80", {3, 7}}),
                        "No build of LibTorch 2.11 supports it.");
    }

    void planningOpensNoContext() {
        SKIP_WITHOUT_STAND_IN();
        const Json card = StandInCuda::card("RTX 3090", 86);
        const StandInCuda cuda(Json{{"cards", Json::array({card, card})}});
        const Ended planned = onLlama("plan");
        QVERIFY(planned.json()["lanes"].contains("1"));
        QCOMPARE(planned.errors + onLlama("inspect").errors, "");
    }

    void theInsidesOfLayersAreTimedOnSomeTokens() {
        SKIP_WITHOUT_STAND_IN();
        const StandInCuda cuda;
        const Json report = onLlama("run", {"--input-ids", "1,2,3", "--max-new-tokens", "19", "--strategy",
                                            "sequential", "--draft", "off"})
                                .json();
        std::map<std::string, int> steps;
        for (const Json& module : report["modules"]) steps[module["path"]] = module["generation_steps"];
        QCOMPARE(steps["model.layers.0"], 18);
        // The first, and if that cost little, the ninth and the seventeenth.
        QCOMPARE_GE(steps["model.layers.0.mlp.up_proj"], 1);
        QCOMPARE_LE(steps["model.layers.0.mlp.up_proj"], 3);
    }

    void aFatalErrorIsNamedAndEndsTheEngine() {
        SKIP_WITHOUT_STAND_IN();
        const TemporaryFolder folder;
        const std::filesystem::path fuse = folder.path() / "fuse";
        const StandInCuda cuda(Json{{"fails_while_there_is", utf8(fuse)}});
        const std::string message =
            "from which CUDA cannot recover: an illegal memory access was encountered.";
        const QStringList flags{"--input-ids", "1,2,3", "--strategy", "sequential"};
        writeTextFile(fuse, "");
        const Ended failed = onLlama("run", flags);
        VERIFY_CONTAINS(failed.errors, message);
        QCOMPARE(failed.status, 1);
        QCOMPARE(onLlama("run", flags).status, 0);

        writeTextFile(fuse, "");
        protocol::Run run{{.model = fixtureModel("llama"), .plan = {{"", Placement::gpu(0)}}}};
        run.workload.inputIds = {1, 2, 3};
        CommandLine engine(QStringList{"serve"}, StandInCuda::path());
        engine.write(protocol::encode(protocol::Request{1, run}).c_str());
        // It must end by itself, with its input still open.
        const Ended served = engine.awaitEnd(600'000);
        VERIFY_CONTAINS(served.output, message);
        QVERIFY(served.output.ends_with("\"ends_engine\":true}\n") && served.status == 1);
    }

    void theCheckPassesOnTheCudaPath() {
        SKIP_WITHOUT_STAND_IN();
        // Turing, so that attention in bfloat16 takes its other way.
        const StandInCuda cuda(Json{{"cards", Json::array({StandInCuda::card("Tesla T4", 75)})}});
        const Ended checked = runStandIn({"check-gpu", "--json"});
        QVERIFY2(checked.status == 0, checked.errors.c_str());
        const Json report = checked.json();
        std::set<int> stages;
        for (const Json& found : report["cases"]) stages.insert(found["stage"].get<int>());
        QCOMPARE(stages, (std::set{1, 2, 3, 4, 5}));
    }

    void theCheckFindsPlantedFaults() {
        SKIP_WITHOUT_STAND_IN();
        {
            const StandInCuda cuda(Json{{"drops_waits", true}});
            VERIFY_CONTAINS(failuresIn("lanes"), "Dense: ");
        }
        const StandInCuda cuda(Json{{"block_growth", 4}});
        VERIFY_CONTAINS(failuresIn("memory"), "A nearly full card: It took");
    }

    void segmentsAreCountedAsLibTorchReservesThem() {
        SKIP_WITHOUT_STAND_IN();
        QRandomGenerator random(1);
        std::vector<int64_t> sizes(300, 3 * mebibyte);
        for (size_t index = 50; index < sizes.size(); ++index)
            sizes[index] = 1 + random.bounded(1 << random.bounded(8, 26));
        GpuReservation reservation(AllocatorKind::Segments);
        int64_t reserved = 0;
        std::string expected;
        for (const int64_t bytes : sizes) expected += concat(reserved += reservation.add(bytes), "\n");
        QCOMPARE(expected, allocate(32 * gibibyte, sizes).output);
    }

    void libTorchKeepsToABudgetAndIsUnderstood() {
        SKIP_WITHOUT_STAND_IN();
        const Ended refused = allocate(64 * mebibyte, {40 * mebibyte, 30 * mebibyte});
        QCOMPARE(refused.output, concat(40 * mebibyte, "\n"));
        VERIFY_THROWS(OutOfMemory,
                      "GPU 0 ran out of its budget of 64.0 MiB in 'lm_head', where it needed 30.0 MiB more",
                      throwIfOutOfMemory(c10::OutOfMemoryError({"f", "file", 1}, refused.errors), "lm_head"));
    }

    void aBudgetHoldsEvenIfThePredictionIsTooLow() {
        Engine engine;
        OpenModel& model = engine.open(fixtureModel("llama"));
        const RunInputs inputs = fixtureInputs(model, "llama");
        engine.place({{"", Placement::gpu(0)}}, {{{Lane::gpu(0), mebibyte}}, {gibibyte}}, inputs.shape());
        simulated::Runtime::Handle()->faults.blockGrowth = 1000;
        VERIFY_THROWS(OutOfMemory, "GPU 0 ran out of", runModel(model, inputs));
    }

    void attentionInPartsIsLibTorchsAttention() {
        for (const int64_t size : {8, 12}) {
            const at::Tensor queries = at::randn({2, 6, 5, size});
            const at::Tensor keys = at::randn({2, 2, 7, size});
            const at::Tensor values = at::randn({2, 2, 7, size + 8});
            for (const at::Tensor& mask :
                 {at::Tensor(), at::randn({6, 5, 7}), at::ones({5, 7}, at::kBool).tril()}) {
                const at::Tensor expected = at::scaled_dot_product_attention(
                    queries, keys, values, mask.defined() ? std::optional(mask) : std::nullopt, 0,
                    !mask.defined(), {}, true);
                VERIFY_CLOSE(attendFused({queries, keys, values, mask, !mask.defined()}, {false, 8}),
                             expected, 1e-5);
                const auto narrow = [](const at::Tensor& tensor) { return tensor.to(at::kBFloat16); };
                VERIFY_CLOSE(
                    attendFused({narrow(queries), narrow(keys), narrow(values), mask, !mask.defined()},
                                {false, 8}),
                    expected, 0.05);
            }
        }
    }

    void wideningACheckpointCostsItsPassesOverMemory() {
        Json config = {{"model_type", "llama"},  {"hidden_size", 4096},       {"intermediate_size", 14336},
                       {"num_hidden_layers", 1}, {"num_attention_heads", 32}, {"vocab_size", 128}};
        Machine machine{{MachineLane::gpu(0, "card", 24 * gibibyte, 24 * gibibyte)}};
        machine.lanes.front().rates.callSeconds = 0;
        const auto seconds = [&](int64_t batch) {
            const Outline outline = outlineFor(config);
            const Prediction prediction(Layout(outline, {{"", Placement::gpu(0)}}), machine,
                                        {.batch = batch, .newTokens = 2});
            return prediction.token.modules[outline.find("model.layers.0.mlp.up_proj").value_or(rootModule)]
                .compute;
        };
        const std::array plain{seconds(1), seconds(17)};
        config["quantization_config"] = {{"quant_method", "fp8"}};
        // For one token a weight is read as 1 byte, against 2. For many it is also written as 2, and read
        // again.
        QVERIFY2(std::abs(seconds(1) / plain[0] - 0.5) < 0.01, formatNumber(seconds(1) / plain[0]).c_str());
        QVERIFY2(std::abs(seconds(17) / plain[1] - 2.5) < 0.1, formatNumber(seconds(17) / plain[1]).c_str());
    }
};

LAYERLANE_SUITE(CudaTest)

}  // namespace layerlane::test

#include "cuda_test.moc"
