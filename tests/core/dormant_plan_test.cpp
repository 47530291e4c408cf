#include "core/plan/cost/fit.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/planners/planner.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// A dormant tower must change no plan and no figure.
class DormantPlanTest : public QObject {
    Q_OBJECT

    /// The tower comes first, and is larger than all the rest.
    static Outline withTower(const Outline& plain) {
        std::vector<OutlineModule> modules;
        for (const OutlineModule& module : plain.modules()) {
            modules.push_back({module.path, module.className, module.role, module.demands, module.tensors});
            if (!module.path.empty()) continue;
            modules.push_back({.path = "tower", .role = ModuleRole::List, .demands = {.isDormant = true}});
            modules.push_back(
                {.path = "tower.0",
                 .demands = {.cacheBytesPerToken = kibibyte, .cpuWorkingBytes = mebibyte, .takesRows = true},
                 .tensors = {{"tower.0.weight", {16384, 16384}, "float32", gibibyte, "tower.0.weight"}}});
        }
        return Outline(std::move(modules));
    }

    const Outline plain_ = toyOutline();
    const Outline outline_ = withTower(plain_);

private Q_SLOTS:
    void itTakesNoMemoryAndNoTime() {
        QCOMPARE(outline_[rootModule].parameters, plain_[rootModule].parameters + gibibyte / 4);
        const Machine machine = toyMachine({{Lane::gpu(0), gibibyte}, {Lane::cpu(), gibibyte}});
        for (const Placement& place :
             {Placement::gpu(0), Placement::cpu(), Placement::disk(), Placement::cpu(Lane::gpu(0)),
              Placement{Lane::disk(), Lane::gpu(0), Precision::Int8}}) {
            const Layout with(outline_, {{"", place}, {"tower", Placement::gpu(3)}});
            const Layout without(plain_, {{"", place}});
            with.requireLanes(machine);
            const RunShape shape{1, 100, 5};
            QCOMPARE(Fit(with, machine, shape).peaks(), Fit(without, machine, shape).peaks());
            COMPARE_JSON(Prediction(with, machine, shape).toJson(),
                         Prediction(without, machine, shape).toJson());
        }
    }

    void everyStrategyPlansAsIfItWereNotThere() {
        for (const Machine& machine :
             {toyMachine({{Lane::cpu(), 500 * mebibyte}}), toyMachine({{Lane::gpu(0), 150 * mebibyte},
                                                                       {Lane::gpu(1), 100 * mebibyte},
                                                                       {Lane::cpu(), 100 * mebibyte}})}) {
            for (const std::string_view name : strategyNames) {
                PlanRequest request = PlanRequest::of({.context = 64});
                request.strategy = parseStrategy(name).value_or(Strategy::Fastest);
                const Layout without(plain_, makePlan(plain_, machine, request));
                const Layout with(outline_, makePlan(outline_, machine, request));
                QCOMPARE(Fit(with, machine, request.fitShape).peaks(),
                         Fit(without, machine, request.fitShape).peaks());
            }
        }
    }

    void anExportedMapPlacesItAndAnImportedOneNeedNot() {
        const Layout layout(outline_,
                            readDeviceMap(R"({"embed": 0, "layers": 0, "head": 0})", "map", outline_));
        std::vector<std::string> notes;
        const Json map = transformersDeviceMap(layout, notes);
        COMPARE_JSON(map, Json({{"embed", 0}, {"layers", 0}, {"head", 0}, {"tower", "disk"}}));
        QVERIFY(Layout(outline_, readDeviceMap(dumpJson(map), "map", outline_)).placesAlike(layout));
        const ExportedPlan arguments = llamaCppArguments(layout, {1, 64});
        VERIFY_CONTAINS(arguments.text, " -ngl 13 ");
        QCOMPARE(join(arguments.notes, " ").find("disk"), std::string::npos);
    }
};

LAYERLANE_SUITE(DormantPlanTest)

}  // namespace layerlane::test

#include "dormant_plan_test.moc"
