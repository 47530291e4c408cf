#include "core/plan/cost/fit.h"
#include "tests/engine/speedups/support.h"

namespace layerlane::test {

class PromptsOnGpuTest : public GpuSuite {
    Q_OBJECT

private Q_SLOTS:
    void aPromptIsWithinToleranceOfTheCpusAndWithinTheFit_data() {
        addModelRows({"llama", "gpt_neox", "qwen3_moe", "qwen3_5", "gpt_oss", "deepseek_v3", "nemotron_h"});
    }
    void aPromptIsWithinToleranceOfTheCpusAndWithinTheFit() {
        QFETCH(const std::string, name);
        OpenModel model(fixtureModel(name));
        std::mt19937 random(14);
        RunInputs inputs{at::randint(3, 50, {4, 24}, at::kLong), {}, 4};
        const Generated plain = generate(model, {{"", Placement::cpu()}}, inputs);
        for (const int64_t chunk : {512, 16}) {
            inputs.chunkTokens = chunk;
            const Plan plan =
                withEachEntry(randomPlan(model.outline(), {Lane::cpu()}, random), [&](Placement& placement) {
                    placement = placement.withPromptsOn(gpuLane(static_cast<int>(random() % 2)));
                });
            const Generated run = generate(model, plan, inputs);
            VERIFY_CLOSE(run.logits, plain.logits, 1e-4);
            QVERIFY(run.result.peakBytes.at(gpuLane(0)) > 0);
            const Fit fit(Layout(model.outline(), plan), detectMachine().with(gpuSettings()), inputs.shape());
            for (const auto& [lane, peak] : run.result.peakBytes)
                QCOMPARE_LE(peak, fit.lanes().at(lane).total());
        }
    }

    void tokensAndShortPromptsStayOnTheCpu() {
        SIMULATED_ONLY();
        OpenModel model(fixtureModel("llama"));
        const RunInputs inputs = repeatingInputs(6, Speedups::none());
        const Generated plain = generate(model, {{"", Placement::cpu()}}, inputs);
        const Plan plan{{"", Placement::cpu().withPromptsOn(gpuLane(0))}};
        QVERIFY(generate(model, plan, inputs).logits.equal(plain.logits));
        QCOMPARE(readMemory(gpu(0)).totalPeak, 0);

        const Generated longer = generate(model, plan, {at::randint(3, 50, {2, 24}, at::kLong), {}, 4});
        QVERIFY(longer.profile[rootModule].times(Phase::Prompt).transfer > 0);
        QCOMPARE(longer.profile[rootModule].times(Phase::Generation).transfer, 0);
    }
};

LAYERLANE_SUITE(PromptsOnGpuTest)

}  // namespace layerlane::test

#include "prompts_on_gpu_test.moc"
