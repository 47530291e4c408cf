#include "core/engine/decode/sampler.h"
#include "core/engine/measure/measure_tensor.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class RunTest : public GpuSuite {
    Q_OBJECT

    /// How often each token is drawn from the probabilities 0.1, 0.4, 0.2 and 0.3.
    static std::array<double, 4> sharesDrawn(const Sampling& settings) {
        constexpr int draws = 20000;
        const std::array logits{std::log(3.0F), std::log(12.0F), std::log(6.0F), std::log(9.0F)};
        Sampler sampler(settings);
        std::array<double, 4> shares{};
        for (int draw = 0; draw < draws; ++draw) shares.at(sampler.draw(logits)) += 1.0 / draws;
        return shares;
    }

private Q_SLOTS:
    void samplingFollowsTemperatureTopKAndTopP() {
        for (const auto& [settings, weights] :
             std::vector<std::pair<Sampling, std::array<double, 4>>>{{{1}, {1, 4, 2, 3}},
                                                                     {{0.5}, {1, 16, 4, 9}},
                                                                     {{1, 2}, {0, 4, 0, 3}},
                                                                     {{1, 0, 0.75}, {0, 4, 2, 3}},
                                                                     {{1, 3, 0.75}, {0, 4, 0, 3}},
                                                                     {{1, 0, 0}, {0, 1, 0, 0}}}) {
            const auto shares = sharesDrawn(settings);
            const double total = weights[0] + weights[1] + weights[2] + weights[3];
            // Four standard deviations.
            for (size_t token = 0; token < 4; ++token)
                QCOMPARE_LE(std::abs(shares[token] - weights[token] / total), weights[token] > 0 ? 0.014 : 0);
        }
    }

    void aPlanThatChangesAtEveryStepGivesTransformersLogits() {
        for (const std::string name : {"gpt2", "mistral"}) {
            OpenModel model(fixtureModel(name));
            std::mt19937 random(1);
            const auto replan = [&] {
                const c10::InferenceMode ordinaryTensors(false);
                model.dispatcher().apply(
                    randomPlan(model.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random));
                return true;
            };
            replan();
            std::vector<at::Tensor> logits;
            RunListeners listeners;
            listeners.records = [](const auto& /*records*/) {};
            listeners.trace = [](const auto& /*piece*/) {};
            listeners.logits = [&](const at::Tensor& step) { logits.push_back(step); };
            listeners.replan = replan;
            const RunResult result = runModel(model, {expectedTensor(name, "input_ids"), {}, 9}, listeners);
            VERIFY_CLOSE(at::cat(logits, 1), expectedTensor(name, "step_logits"), 1e-4);
            QCOMPARE(result.prefillSeconds, 0.0);
        }
    }

    void theTraceAgreesWithTheCallRecords() {
        OpenModel model(fixtureModel("smollm2"));
        model.dispatcher().apply({{"", Placement::cpu()}, {"model.layers.2", Placement::disk()}});
        Trace trace;
        RunProfile profile(model.outline().size());
        RunListeners listeners;
        listeners.records = [&](const auto& records) {
            std::ranges::for_each(records, std::bind_front(&RunProfile::add, &profile));
        };
        listeners.trace = std::bind_front(&Trace::add, &trace);
        const RunResult result = runModel(model, {expectedTensor("smollm2", "input_ids"), {}, 3}, listeners);

        double waited = 0;
        double busyUntil = 0;
        int64_t reads = 0;
        for (const Span& span : trace.spans()) {
            reads += span.kind == Span::Kind::Read ? 1 : 0;
            if (span.kind == Span::Kind::Read) continue;
            QCOMPARE_GE(span.start, std::exchange(busyUntil, span.end()) - 1e-9);
            if (span.kind != Span::Kind::DiskWait) continue;
            QCOMPARE(model.outline()[span.layer].path, "model.layers.2");
            waited += span.seconds;
        }
        QVERIFY(std::abs(waited - profile[rootModule].wholeRun().disk) < 1e-7);
        // Seven matrices and two norms, in each of three steps.
        QCOMPARE(reads, 9 * 3);
        const auto& memory = trace.memory().at(Lane::cpu()).points();
        QCOMPARE(std::ranges::max_element(memory, {}, &Envelope::Point::value)->value,
                 static_cast<double>(result.peakBytes.at(Lane::cpu())));
    }

    void aStopIsHeededInsideAModuleThatReads() {
        OpenModel model(fixtureModel("smollm2"));
        model.dispatcher().apply({{"", Placement::disk()}});
        const std::stop_source stop;
        bool hasFinished = false;
        LambdaHook& hook = addLambdaHook(model.module().module("lm_head"));
        hook.during = [&] { stop.request_stop(); };
        hook.after = [&](Value& /*output*/) { hasFinished = true; };
        RunListeners listeners;
        listeners.records = [](const auto& /*records*/) {};
        const RunInputs inputs{expectedTensor("smollm2", "input_ids"), {}, 9};
        VERIFY_THROWS(Cancelled, "Stopped", runModel(model, inputs, listeners, {{}, stop.get_token()}));
        QVERIFY(!hasFinished);
        VERIFY_CLOSE(generate(model, planInForce(model), inputs).logits,
                     expectedTensor("smollm2", "step_logits"), 1e-4);
    }

    void aTensorsStatisticsAreLibTorchs() {
        const OpenModel model({});
        // It is read in two slices.
        const at::Tensor whole = model.weights()->read("lm_head.weight").to(at::kDouble);
        const TensorStatistics statistics = measureTensor(model, "lm_head.weight");
        QCOMPARE(statistics.finite, whole.numel());
        QCOMPARE(statistics.least, whole.min().item<double>());
        QCOMPARE(statistics.most, whole.max().item<double>());
        QVERIFY(std::abs(statistics.mean - whole.mean().item<double>()) < 1e-12);
        VERIFY_CLOSE(at::tensor(statistics.histogram, at::kLong).to(at::kDouble),
                     whole.histc(TensorStatistics::bins), 1);
        VERIFY_THROWS(InputError, "no tensor called 'lm_head.bias'", measureTensor(model, "lm_head.bias"));
    }
};

LAYERLANE_SUITE(RunTest)

}  // namespace layerlane::test

#include "run_test.moc"
