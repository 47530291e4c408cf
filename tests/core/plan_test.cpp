

#include "core/plan/alignment.h"
#include "core/plan/cards.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/precision_rules.h"
#include "core/report/profile/layer_series.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class PlanTest : public QObject {
    Q_OBJECT

    ModuleId id(const std::string& path) const { return outline_.find(path).value_or(outline_.size()); }

    Plan fromMap(const std::string& text) const {
        const Json map = parseJson(text, "map.json");
        return planFromDeviceMap(JsonView(map, "map.json"), outline_);
    }

    std::string cardTitles(const Plan& plan) const {
        std::vector<std::string> titles;
        for (const Card& card : cardsOf(Layout(outline_, plan)))
            titles.push_back(card.title + "@" + card.placement.lane.key());
        return join(titles, ", ");
    }

    const Outline outline_ = toyOutline();
    const RunShape shape_{1, 1000, 24};

private Q_SLOTS:
    void tiedTensorsCountOnce() {
        QCOMPARE(outline_[rootModule].bytes, (50 + 12 * 30) * mebibyte);
        QCOMPARE(outline_[id("head")].bytes, 50 * mebibyte);
        QCOMPARE(outline_.tiedGroups(),
                 (std::vector<std::vector<std::string>>{{"embed.weight", "head.weight"}}));
        QCOMPARE(outline_.layers().size(), 14);
    }

    void aChildsEntryOverridesItsParents() {
        const Layout layout(
            outline_,
            {{"", Placement::cpu()}, {"layers.1", Placement::disk()}, {"layers.1.mlp", Placement::gpu(0)}});
        QCOMPARE(layout[id("layers.1.attn")], Placement::disk());
        QCOMPARE(layout[id("layers.1.mlp")], Placement::gpu(0));
        QCOMPARE(layout[id("layers.10.attn")], Placement::cpu());
        QVERIFY(!layout.laneOf(id("layers.1")));
    }

    void badPlansAreRefusedWithTheNearestName() {
        VERIFY_THROWS(InputError, "Did you mean 'layers.3'?",
                      Layout(outline_, fromMap(R"({"": "cpu", "layer.3": "disk"})")));
        VERIFY_THROWS(InputError, "leaves 'head.weight' without a place",
                      Layout(outline_, fromMap(R"({"embed": 0, "layers": 0})")));
        VERIFY_THROWS(InputError, "runs it on CPU", Layout(outline_, {{"", {Lane::gpu(0), Lane::cpu()}}}));
        VERIFY_THROWS(InputError, R"(map.json: 'head' is "mps")", fromMap(R"({"head": "mps"})"));
        VERIFY_THROWS(InputError, "must be an object", fromMap("[]"));
        VERIFY_THROWS(InputError, "needs GPU 1 for 'head', but this machine has none after GPU 0",
                      Layout(outline_, fromMap(R"({"": 0, "head": 1})"))
                          .requireLanes(toyMachine({{Lane::gpu(0), 0}, {Lane::cpu(), 0}})));
    }

    void offloadedEntriesRunOnTheMapsFirstGpu() {
        QCOMPARE(fromMap(R"({"embed": "disk", "layers": "cuda:1", "head.weight": 0})"),
                 (Plan{{"embed", Placement::disk(Lane::gpu(1))},
                       {"layers", Placement::gpu(1)},
                       {"head", Placement::gpu(0)}}));
        QCOMPARE(fromMap(R"({"": "disk"})"), (Plan{{"", Placement::disk()}}));
    }

    void mapsAreReadAsPeopleHaveThem() {
        const Plan expected{{"embed", Placement::gpu(1)},
                            {"layers", Placement::gpu(0)},
                            {"head", Placement::cpu(Lane::gpu(1))}};
        for (const char* text :
             {"\xEF\xBB\xBF{\"embed\": \"1\",\r\n\"layers\": \"cuda:0\", \"head\": \"cpu\",\r\n}\r\n",
              "{'embed': device(type='cuda', index=1), 'layers': 0, 'head': device(type='cpu'),}",
              "map = {  # mine\n'embed': torch.device('cuda', 1), 'layers': device('cuda:0'), 'head': 'cpu'}",
              "OrderedDict([('embed', 1), ('layers', 'cuda'), ('head', 'cpu')])",
              "OrderedDict({'embed': 1, 'layers': 0, 'head': 'cpu'})",
              R"({"fits": true, "device_map": {"embed": 1, "layers": 0, "head": "cpu"}})"}) {
            QCOMPARE(readDeviceMap(text, "map", outline_), expected);
        }
        VERIFY_THROWS(InputError, "line 2 has 'gpu}'",
                      readDeviceMap("{'embed': 0,\n'head': gpu}", "map", outline_));
        VERIFY_THROWS(InputError, "names 'head' twice",
                      readDeviceMap("{'head': 0, 'head': 1}", "map", outline_));
        const std::string whole = "m = OrderedDict([('', torch.device(type='cuda', index=0))])";
        for (size_t length = 0; length < whole.size(); ++length)
            VERIFY_THROWS(InputError, "neither valid JSON nor a Python dict",
                          readDeviceMap(whole.substr(0, length), "map", outline_));
    }

    void precisionRulesApplyInOrder() {
        const Plan plan{{"", Placement::cpu()}, {"layers.3", Placement::disk()}};
        const Layout layout(outline_,
                            PrecisionRules("bf16, layers=fp8,disk=INT8", outline_).applyTo(plan, outline_));
        QCOMPARE(layout[id("head")].precision, Precision::BFloat16);
        QCOMPARE(layout[id("layers.2")].precision, Precision::Float8);
        QCOMPARE(layout[id("layers.3")], (Placement{Lane::disk(), Lane::cpu(), Precision::Int8}));
        VERIFY_THROWS(InputError, "names no precision", PrecisionRules("int4", outline_));
        VERIFY_THROWS(InputError, "Did you mean 'head'?", PrecisionRules("heed=int8", outline_));
    }

    void exportedMapsAreCompleteAndDoNotOverlap() {
        QCOMPARE(
            dumpJson(toDeviceMap(Layout(outline_, {{"", Placement::gpu(0)}, {"head", Placement::disk()}}))),
            R"({"embed":0,"layers":0,"head":"disk"})");
    }

    void movingKeepsWhereEachPartRuns() {
        const Plan plan{{"", Placement::cpu()}, {"layers.2.mlp", Placement::gpu(0)}};
        const Plan moved = movedToLane(plan, Layout(outline_, plan), {id("layers.2")}, Lane::disk());
        QCOMPARE(moved, (Plan{{"", Placement::cpu()},
                              {"layers.2.attn", Placement::disk()},
                              {"layers.2.mlp", Placement::disk(Lane::gpu(0))}}));
        const Plan onCpu = runningOn(moved, Layout(outline_, moved), {id("layers.2")}, Lane::cpu());
        QCOMPARE(movedToLane(onCpu, Layout(outline_, onCpu), {id("layers.2")}, Lane::cpu()),
                 (Plan{{"", Placement::cpu()}}));
    }

    void runsOfLayersFoldIntoCards() {
        QCOMPARE(cardTitles({{"", Placement::cpu()},
                             {"layers.3", Placement::disk()},
                             {"layers.5.mlp", Placement::disk()}}),
                 "embed@cpu, layers 0–2@cpu, layers.3@disk, layers.4@cpu, layers.5.attn@cpu, "
                 "layers.5.mlp@disk, layers 6–11@cpu, head@cpu");
    }

    void onlySplitBlocksGetOutputsBack() {
        const auto alignments = alignmentsFor(Layout(
            outline_,
            {{"", Placement::gpu(0)}, {"layers.1", Placement::gpu(1)}, {"layers.2.mlp", Placement::gpu(1)}}));
        std::vector<ModuleId> returning;
        for (ModuleId module = 0; module < alignments.size(); ++module) {
            if (alignments[module].value_or(Alignment()).returnsOutput) returning.push_back(module);
        }
        QCOMPARE(returning, (std::vector{rootModule, id("layers.2.mlp")}));
    }

    void fitChargesEachLaneItsOwn() {
        const Plan plan{
            {"", Placement::cpu()}, {"head", Placement::gpu(0)}, {"layers.0", Placement::disk(Lane::gpu(0))}};
        const Fit fit(Layout(outline_, plan),
                      toyMachine({{Lane::gpu(0), 80 * mebibyte}, {Lane::cpu(), gibibyte}}), shape_);
        const LaneUse& gpu = fit.lanes().at(Lane::gpu(0));
        QCOMPARE(gpu.weights, 50 * mebibyte);
        QCOMPARE(gpu.cache, 1024 * kibibyte);
        // The module in use, and the one before it with a little room to spare.
        QCOMPARE(gpu.working, (20 + 10) * mebibyte + 10 * mebibyte / 64);
        QCOMPARE(fit.lanes().at(Lane::cpu()).weights, (50 + 11 * 30) * mebibyte);
        QCOMPARE(fit.lanes().at(Lane::disk()).weights, 30 * mebibyte);
        QCOMPARE(fit.describeShortfall(),
                 "GPU 0 needs 81.2 MiB, which is 1.16 MiB over its budget of 80.0 MiB.");
    }

    void aSlidingWindowCapsTheCache() {
        QCOMPARE(cacheBytes({.demands = {.cacheBytesPerToken = 10, .cacheWindow = 100}}, {2, 1000, 24}),
                 2 * (100 + RunShape::usualChunk) * 10);
        QCOMPARE(cacheBytes({.demands = {.cacheBytesPerToken = 10, .cacheWindow = 4096}}, {2, 1000, 24}),
                 2 * 1024 * 10);
    }

    void aSplitLayersBarIsSharedBetweenItsDevices() {
        RunProfile profile(outline_.size());
        for (const int64_t step : {1, 2}) {
            const auto scale = static_cast<double>(step);
            profile.add({id("layers.0.mlp"), step, 0, {2 * scale, 0, 0}, {}});
            profile.add({id("layers.0"), step, 0, {6 * scale, 0, 4}, {}});
        }
        const auto series = latencySeries(
            profile, Layout(outline_, {{"", Placement::cpu()}, {"layers.0.mlp", Placement::gpu(0)}}),
            Phase::Generation, outline_.layers());
        std::string text;
        for (const LayerSeries& part : series)
            text += concat(part.name(), "=", formatNumber(part.values[1]), " ");
        QCOMPARE(text, "Compute on GPU 0=3 Compute on CPU=6 Disk wait=4 ");
    }
};

LAYERLANE_SUITE(PlanTest)

}  // namespace layerlane::test

#include "plan_test.moc"
