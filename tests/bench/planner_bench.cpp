// Times the planner on the outline in an engine's "opened" message, and on longer ones made from it. Prints
// JSON.

#include <algorithm>
#include <iostream>

#include "core/base/statistics.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/cards.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/planners/planner.h"
#include "core/report/protocol/messages.h"

namespace layerlane {
namespace {

double medianSeconds(int runs, const std::function<void()>& work) {
    std::vector<double> seconds(runs);
    std::ranges::generate(seconds, [&] { return secondsOf(work); });
    return median(seconds);
}

/// With its first block repeated until it has so many entries.
Outline stretched(const Outline& outline, size_t entries) {
    const ModuleId block = outline.layers().at(1);
    const OutlineModule& list = outline[outline[block].parent];
    std::vector<OutlineModule> modules;
    const auto add = [&](ModuleId id, const std::string& path) {
        const OutlineModule& model = outline[id];
        OutlineModule& copy = modules.emplace_back(OutlineModule{
            path, model.className, model.role, model.demands, model.tensors, model.scratchBytes});
        for (OutlineTensor& tensor : copy.tensors)
            tensor.storage = tensor.name = path + tensor.name.substr(model.path.size());
    };
    for (ModuleId id = 0; id < block; ++id) add(id, outline[id].path);
    for (int index = 0; modules.size() < entries; ++index) {
        for (const ModuleId id : outline.subtree(block))
            add(id, concat(list.path, ".", index, outline[id].path.substr(outline[block].path.size())));
    }
    for (ModuleId id = list.end; id < outline.size(); ++id) add(id, outline[id].path);
    return Outline(std::move(modules));
}

/// Two cards and the RAM each hold a quarter, so that every lane is in play.
Machine machineFor(const Outline& outline) {
    const int64_t quarter = outline[rootModule].bytes / 4;
    return {{MachineLane::gpu(0, "", quarter, quarter), MachineLane::gpu(1, "", quarter, quarter),
             MachineLane::cpu(quarter, quarter, 8), MachineLane::disk()}};
}

/// What the window does after a drop.
double recheckSeconds(const Outline& outline) {
    const Workload workload;
    const Machine machine = machineFor(outline);
    const Plan plan = makePlan(outline, machine, PlanRequest::of(workload));
    const Layout before(outline, plan);
    return medianSeconds(21, [&] {
        const Layout layout(outline, movedToLane(plan, before, {outline.layers().at(5)}, Lane::gpu(0)));
        const Fit fit(layout, machine, workload.plannedShape());
        const Prediction prediction(layout, machine, workload.timedShape());
        longestContext(layout, machine, workload, 131072);
        cardsOf(layout);
    });
}

Json measure(const Outline& outline) {
    Json figures = {{"recheck_seconds", recheckSeconds(outline)}};
    for (const size_t entries : {50000, 100000, 200000}) {
        const Outline longer = stretched(outline, entries);
        figures["plan_seconds"][concat(entries)] =
            medianSeconds(3, [&] { makePlan(longer, machineFor(longer), PlanRequest::of({})); });
    }
    return figures;
}

}  // namespace
}  // namespace layerlane

int main() try {
    using namespace layerlane;
    for (std::string line; std::getline(std::cin, line);) {
        const auto event = protocol::decodeEvent(line);
        if (const auto* opened = event ? std::get_if<protocol::Opened>(&event->body) : nullptr)
            std::cout << dumpJson(measure(opened->model.outline)) << '\n';
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
