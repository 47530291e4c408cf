#include <algorithm>

#include "app/cli/commands.h"
#include "app/cli/job.h"
#include "app/cli/terminal.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/cards.h"
#include "core/plan/device_map.h"
#include "core/plan/fit.h"
#include "core/plan/prediction.h"
#include "core/platform/file.h"

namespace layerlane::cli {
namespace {

/// A budget for a GPU that is not here describes one, so that people can plan for another machine.
Machine withBudgetedGpus(Machine machine, const MachineSettings& settings) {
    for (const auto& [lane, bytes] : settings.budgets) {
        if (machine.find(lane) != nullptr) continue;
        warn(concat(lane.label(),
                    " is not in this machine. The plan takes it to exist, with the budget given."));
        machine.lanes.push_back(MachineLane::gpu(lane.gpuIndex(), "described", bytes, bytes));
        machine.lanes.back().budget = bytes;
    }
    std::ranges::sort(machine.lanes, {}, &MachineLane::lane);
    return machine;
}

Json planJson(const Plan& plan, const Layout& layout, const Fit& fit, const Prediction& prediction) {
    std::map<Lane, int64_t> peaks;
    std::map<Lane, int64_t> budgets;
    for (const auto& [lane, use] : fit.lanes()) {
        if (lane.isDisk()) continue;
        peaks[lane] = use.total();
        budgets[lane] = use.budget;
    }
    return {{"device_map", toDeviceMap(layout)},
            {"placements", planToJson(plan)},
            {"fits", fit.fits()},
            {"budget_bytes", bytesByLaneToJson(budgets)},
            {"predicted",
             {{"prefill_seconds", prediction.prefillSeconds},
              {"seconds_per_token", prediction.secondsPerToken},
              {"disk_bytes_per_token", prediction.diskBytesPerToken},
              {"peak_bytes", bytesByLaneToJson(peaks)}}}};
}

std::string planText(const Layout& layout, const Machine& machine, const Fit& fit,
                     const Prediction& prediction, const RunShape& shape) {
    std::vector<std::vector<std::string>> cards{{"modules", "lane", "runs on", "size"}};
    for (const Card& card : cardsOf(layout)) {
        cards.push_back({card.title, card.placement.lane.label(), card.placement.runsOn.label(),
                         formatBytes(card.bytes)});
    }
    std::vector<std::vector<std::string>> lanes{
        {"predicted", "weights", "cache", "working", "peak", "budget"}};
    for (const MachineLane& lane : machine.lanes) {
        const LaneUse& use = fit.lanes().at(lane.lane);
        auto& row = lanes.emplace_back();
        row = {lane.lane.label() + (lane.simulated ? " (simulated)" : ""), formatBytes(use.weights)};
        if (lane.lane.isDisk()) continue;
        for (const int64_t bytes : {use.cache, use.working, use.total(), use.budget})
            row.push_back(formatBytes(bytes));
    }
    return concat(formatTable(cards, 3), "\n", formatTable(lanes, 1), "\n",
                  fit.fits() ? "Fits" : "Does not fit", " with a batch of ", shape.batch, " and ",
                  shape.context(), " tokens of context.", fit.fits() ? "" : " " + fit.describeShortfall(),
                  "\nPredicted roughly, from typical hardware: ", formatSeconds(prediction.prefillSeconds),
                  " for a prompt that long, then ", formatSeconds(prediction.secondsPerToken),
                  " per token.\n");
}

}  // namespace

int planCommand(const Options& options) {
    if (options.projectFile && !Project::isProjectName(*options.projectFile)) {
        throw InputError(concat("-o: ", inQuotes(*options.projectFile),
                                " is not a project's name. End it with ", Project::extension, "."));
    }
    Job job(options);
    Project& project = job.project();
    const int64_t limit = job.model().summary().positionLimit;
    if (options.context > limit) {
        throw InputError(
            concat("--context is past the model's limit of ", limit, " positions. Ask for no more."));
    }
    project.workload.context = std::min(project.workload.context, limit);

    const Machine machine = withBudgetedGpus(job.machine(), project.machine);
    const RunShape shape = project.workload.plannedShape();
    const Plan plan = job.choosePlan(machine, shape);
    const Layout layout(job.model().outline(), plan, job.planSource());
    layout.requireLanes(machine);
    const Fit fit(layout, machine, shape);
    const Prediction prediction = predict(layout, shape);

    if (options.projectFile) {
        if (plan != project.active().plan) project.active() = {project.active().name, plan, nullptr};
        project.save(pathFromUtf8(*options.projectFile));
    }
    if (options.json) {
        printJson(planJson(plan, layout, fit, prediction));
    } else {
        print(planText(layout, machine, fit, prediction, shape));
    }
    return exitDone;
}

}  // namespace layerlane::cli
