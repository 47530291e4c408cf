#include "app/cli/job.h"

#include "app/cli/terminal.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/plan/device_map.h"
#include "core/plan/planner.h"
#include "core/plan/precision_rules.h"
#include "core/platform/file.h"

namespace layerlane::cli {
namespace {

template <typename Parse>
auto parseFlag(const char* flag, const std::string& text, Parse parse) {
    try {
        return parse(text);
    } catch (const InputError& error) {
        throw InputError(concat(flag, ": ", error.what()));
    }
}

std::vector<int64_t> parseTokenIds(const std::string& text) {
    std::string_view list = trimmed(text);
    if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
    std::vector<int64_t> ids;
    for (const std::string& item : split(list, ',')) {
        const auto id = parseInteger(trimmed(item));
        if (!id) throw InputError(concat(inQuotes(item), " is not a token id. Write ids like 1,2,3."));
        ids.push_back(*id);
    }
    return ids;
}

Lane parseComputeLane(const std::string& text) {
    const auto lane = Lane::parse(text);
    if (!lane || lane->isDisk())
        throw InputError(concat(inQuotes(text), " cannot compute. Name cpu, or a GPU's number."));
    return *lane;
}

Project mergedProject(const Options& options) {
    Project project = Project::fromArgument(options.model);
    if (options.dtype) project.model.dtype = *options.dtype;
    if (options.maxMemory) {
        for (const auto& [lane, bytes] :
             parseFlag("--max-memory", *options.maxMemory, &MachineSettings::parseBudgets)) {
            project.machine.budgets[lane] = bytes;
        }
    }
    if (options.simulateGpus) {
        project.machine.simulatedGpus =
            parseFlag("--simulate-gpus", *options.simulateGpus, &MachineSettings::parseSimulatedGpus);
    }
    if (options.diskReads) project.machine.bufferedReads = *options.diskReads == "buffered";
    Workload& workload = project.workload;
    if (options.prompt) {
        workload.prompt = *options.prompt;
        workload.inputIds.clear();
    }
    if (options.inputIds) workload.inputIds = parseFlag("--input-ids", *options.inputIds, &parseTokenIds);
    workload.maxNewTokens = options.maxNewTokens.value_or(workload.maxNewTokens);
    workload.batch = options.batch.value_or(workload.batch);
    workload.context = options.context.value_or(workload.context);
    return project;
}

}  // namespace

Job::Job(const Options& options)
    : options_(options),
      project_(mergedProject(options)),
      engine_(options.threads),
      model_(engine_.open(project_.model, ProgressLine().progress())) {}

Plan Job::choosePlan(const Machine& machine, const RunShape& shape) {
    Plan plan = project_.active().plan;
    if (options_.deviceMap) {
        planSource_ = *options_.deviceMap;
        const Json map = readJsonFile(pathFromUtf8(planSource_));
        plan = planFromDeviceMap(JsonView(map, planSource_), model_.outline());
    } else if (options_.strategy || plan.entries().empty()) {
        plan = fillInOrder(model_.outline(), machine, shape);
    } else {
        planSource_ = options_.model;
    }
    if (options_.storeAs) {
        const Layout checked(model_.outline(), plan, planSource_);
        plan = parseFlag("--store-as", *options_.storeAs, [&](const std::string& text) {
                   return PrecisionRules(text, model_.outline());
               }).applyTo(plan, model_.outline());
    }
    if (!options_.runsOn) return plan;
    return runningOn(plan, Layout(model_.outline(), plan, planSource_), {rootModule},
                     parseFlag("--runs-on", *options_.runsOn, &parseComputeLane));
}

RunInputs Job::prepareRun() {
    model_.requireWeights();
    RunInputs inputs = options_.inputsFile ? RunInputs::fromFile(model_, pathFromUtf8(*options_.inputsFile),
                                                                 project_.workload.maxNewTokens)
                                           : RunInputs::fromWorkload(model_, project_.workload);
    inputs.allLogits = options_.outputsFile.has_value();
    const Machine here = machine();
    for (const auto& [lane, bytes] : project_.machine.budgets) {
        if (here.find(lane) == nullptr)
            warn(concat(lane.label(), " has a budget, but is not in this machine."));
    }
    const Plan plan = choosePlan(here, inputs.shape());
    engine_.place(plan, project_.machine, inputs.shape(), planSource_, ProgressLine().progress());
    return inputs;
}

}  // namespace layerlane::cli
