#include "core/plan/cost/fit.h"
#include "core/report/view/expert_use.h"
#include "tests/engine/speedups/support.h"

namespace layerlane::test {

class ExpertCacheTest : public GpuSuite {
    Q_OBJECT

    static Plan withExpertsAt(const Outline& outline, const Placement& place) {
        Plan plan{{"", {place.runsOn, place.runsOn}}};
        for (const std::vector<ModuleId>& experts : outline.mixtures()) {
            for (const ModuleId id : experts) plan.set(outline[id].path, place);
        }
        return plan;
    }

    static SpareMemory roomFor(double share, const Layout& layout, const std::vector<Lane>& lanes) {
        SpareMemory spare;
        for (const Lane lane : lanes)
            spare.forExperts[lane] = static_cast<int64_t>(
                share * static_cast<double>(ExpertShelves(layout, lane, gibibyte).bytes()));
        return spare;
    }

private Q_SLOTS:
    void theCacheNeverChangesTheAnswer_data() {
        addModelRows({"mixtral", "qwen3_moe", "gpt_oss", "gemma4", "deepseek_v3", "nemotron_h_latent",
                      "llama4", "deepseek_v4"});
    }
    void theCacheNeverChangesTheAnswer() {
        QFETCH(const std::string, name);
        OpenModel model(fixtureModel(name));
        const RunInputs inputs = fixtureInputs(model, name);
        std::mt19937 random(13);
        for (const std::vector<Lane>& devices :
             {std::vector{Lane::cpu()}, std::vector{gpuLane(0), gpuLane(1)}}) {
            model.allow({}, {});
            const Generated plain = generate(model, {{"", {devices[0], devices[0]}}}, inputs);
            for (const double share : {0.3, 0.6, 1.0}) {
                const Plan plan = share == 0.6 ? withExpertsAt(model.outline(), Placement::disk(devices[0]))
                                               : randomPlan(model.outline(), devices, random);
                model.allow(roomFor(share, Layout(model.outline(), plan), devices), {});
                for (int run = 0; run < 2; ++run)
                    QVERIFY(generate(model, plan, inputs).logits.equal(plain.logits));
            }
        }
    }

    void withDraftsTooTheAnswerIsTheSame() {
        OpenModel model(fixtureModel("qwen3_5_moe"));
        const Plan plan = withExpertsAt(model.outline(), Placement::disk());
        const Generated plain = generate(model, plan, repeatingInputs(20));
        model.allow(roomFor(0.5, Layout(model.outline(), plan), {Lane::cpu()}),
                    freeChecking(DraftSource::Text));
        const Generated both = generate(model, plan, repeatingInputs(20));
        QVERIFY(both.result.drafts.guessed > 0);
        QVERIFY(both.logits.equal(plain.logits));
    }

    void moreRoomMeansMoreHitsAndFewerReads() {
        OpenModel model(fixtureModel("qwen3_moe"));
        const Plan plan = withExpertsAt(model.outline(), Placement::disk());
        const Layout layout(model.outline(), plan);
        std::vector<double> hits;
        std::vector<int64_t> bytes;
        for (const double share : {0.0, 0.5, 1.0}) {
            model.allow(roomFor(share, layout, {Lane::cpu()}), {});
            const RunResult result = generate(model, plan, repeatingInputs(20)).result;
            hits.push_back(shareOfHits(result.routing, layout).value_or(-1));
            bytes.push_back(result.diskBytesPerToken);
        }
        QVERIFY(hits[0] == 0 && hits[1] > 0 && hits[1] < 1 && hits[2] == 1);
        QVERIFY(bytes[0] > bytes[1] && bytes[1] > 0 && bytes[2] == 0);
    }

    void itTakesOnlyWhatTheBudgetLeaves() {
        const TemporaryFolder folder;
        Engine engine;
        OpenModel& model = engine.open(wideModel("qwen3_moe", folder.path()));
        const RunInputs inputs = repeatingInputs(12, {.draft = DraftChoice::Off});
        for (const Lane lane : {Lane::cpu(), gpuLane(0)}) {
            const Plan plan = withExpertsAt(model.outline(), Placement::disk(lane));
            const Layout layout(model.outline(), plan);
            MachineSettings settings = gpuSettings();
            const LaneUse roomy =
                Fit(layout, engine.machine().with(settings), inputs.shape()).lanes().at(lane);
            settings.budgets[lane] = roomy.total() - roomy.experts / 3;
            const Fit fit(layout, engine.machine().with(settings), inputs.shape());
            QVERIFY(fit.fits() && fit.lanes().at(lane).experts < roomy.experts);
            engine.place(plan, settings, inputs.shape());
            const RunResult result = runModel(model, inputs);
            QCOMPARE_LE(result.peakBytes.at(lane), fit.lanes().at(lane).total());
            QCOMPARE(shareOfHits(result.routing, layout).value_or(0) > 0, fit.lanes().at(lane).experts > 0);
            QVERIFY(lane.isGpu() || fit.lanes().at(lane).experts > 0);
        }
    }
};

LAYERLANE_SUITE(ExpertCacheTest)

}  // namespace layerlane::test

#include "expert_cache_test.moc"
