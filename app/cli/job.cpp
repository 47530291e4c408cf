#include "app/cli/job.h"

#include <algorithm>

#include "app/cli/destinations.h"
#include "app/cli/terminal.h"
#include "core/base/enum_names.h"
#include "core/base/log.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/engine/batches/input_file.h"
#include "core/engine/open/fused_fit.h"
#include "core/engine/quality/measure_losses.h"
#include "core/engine/run/run_model.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/gguf_plan.h"
#include "core/plan/machine/machine_description.h"
#include "core/plan/model/towers.h"
#include "core/plan/planners/fused_plan.h"
#include "core/plan/precision_rules.h"
#include "core/plan/speedup_edits.h"
#include "core/report/profile/refinement.h"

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

std::optional<CachePrecision> cachePrecisionOf(const Options& options) {
    if (!options.cacheAs) return std::nullopt;
    const std::optional<CachePrecision> precision = parseCachePrecision(*options.cacheAs);
    if (!precision)
        throw InputError(concat("--cache-as: ", inQuotes(*options.cacheAs),
                                " is no type for the cache. Use int8 or model."));
    return precision;
}

void mergeSpeedups(const Options& options, Project& project) {
    Speedups& speedups = project.workload.speedups;
    speedups.pack = enumNamed<PackChoice>(packChoiceNames, options.pack.value_or("")).value_or(speedups.pack);
    speedups.cachesExperts = options.cachesExperts.value_or(speedups.cachesExperts);
    if (!options.draft) return;
    const std::optional<DraftChoice> choice = enumNamed<DraftChoice>(draftChoiceNames, *options.draft);
    speedups.draft = choice.value_or(DraftChoice::Auto);
    project.model.draft = choice ? DraftModel() : parseFlag("--draft", *options.draft, &DraftModel::parse);
}

/// A project's hosts stay in it, but only those that the flags name can be reached.
void mergeHosts(const Options& options, MachineSettings& machine) {
    for (const std::string& text : options.hosts) {
        AddedHost added = parseFlag("--host", text, &AddedHost::parse);
        added.access = {options.hostProgram.value_or(AddedHost::Access().program), options.hasDirectLinks};
        machine.add(std::move(added));
    }
    if (options.hasDirectLinks)
        warn("Direct links are not encrypted: anyone on the network can read and change what crosses them.");
}

Project mergedProject(const Options& options, Project project) {
    if (options.projectFile && !Project::isProjectName(*options.projectFile)) {
        throw InputError(concat("-o: ", inQuotes(*options.projectFile),
                                " is not a project's name. End it with ", Project::extension, "."));
    }
    if (!project.host.empty())
        warn(concat("The project is for ", inQuotes(project.host),
                    ", but the command line runs where it is started."));
    if (options.machine)
        project.machine = project.machine.describing(
            parseFlag("--machine", *options.machine, &MachineDescription::fromArgument));
    mergeHosts(options, project.machine);
    if (options.dtype) project.model.dtype = *options.dtype;
    if (options.adapter)
        project.model.adapter = parseFlag("--adapter", *options.adapter, &AdapterChoice::parse);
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
    mergeSpeedups(options, project);
    Workload& workload = project.workload;
    if (options.prompt) {
        workload.prompt = *options.prompt;
        workload.inputIds.clear();
    }
    if (options.prompt || options.inputIds) workload.morePrompts.clear();
    if (options.inputIds) workload.inputIds = parseFlag("--input-ids", *options.inputIds, &parseTokenIds);
    const std::vector<std::string>& files = options.images.empty() ? options.sounds : options.images;
    if (!files.empty()) workload.files.clear();
    for (const std::string& file : files)
        workload.files.push_back(utf8(std::filesystem::absolute(pathFromUtf8(file))));
    workload.chat = options.chat.value_or(workload.chat);
    workload.maxNewTokens = options.maxNewTokens.value_or(workload.maxNewTokens);
    workload.batch = options.batch.value_or(workload.batch);
    workload.context = options.context.value_or(workload.context);
    workload.chunkTokens = options.chunk.value_or(workload.chunkTokens);
    workload.warmUps = options.warmUps.value_or(workload.warmUps);
    workload.repeats = options.repeats.value_or(workload.repeats);
    Sampling& sampling = workload.sampling;
    sampling = {options.temperature.value_or(sampling.temperature), options.topK.value_or(sampling.topK),
                options.topP.value_or(sampling.topP), options.seed.value_or(sampling.seed),
                options.minP.value_or(sampling.minP)};
    if (!options.converses() && sampling.isGreedy() &&
        (options.topK || options.topP || options.minP || options.seed))
        warn("--min-p, --top-k, --top-p and --seed have no effect without a --temperature above 0.");
    return project;
}

void checkKindOfInput(const Options& options, const ModelSummary& model) {
    const Task task = model.task;
    const std::string_view given = !options.images.empty()              ? "--image"
                                   : !options.sounds.empty()            ? "--audio"
                                   : options.prompt || options.inputIds ? "--prompt"
                                                                        : "";
    const std::string_view wanted = model.takesPictures()      ? "--image"
                                    : task == Task::RunGraph   ? "--inputs"
                                    : task == Task::Transcribe ? "--audio"
                                                               : "--prompt";
    if ((given == "--image" || given == "--audio") && hasDormantTowers(model.outline))
        throw InputError(concat(given, ": ", runsOnTextOnly, " Use --prompt."));
    if (!given.empty() && given != wanted)
        throw InputError(concat(options.inputIds ? "--input-ids" : given,
                                " does not suit this model, which is for ", nameOf(task), ". Use ", wanted,
                                "."));
}

void requireContextWithinLimit(const Options& options, const ModelSummary& model) {
    if (options.context > model.positionLimit)
        throw InputError(concat("--context is past the model's limit of ", model.positionLimit,
                                " positions. Ask for no more."));
}

/// A budget for a GPU that is not here describes one, so that people can plan for another machine.
Machine withBudgetedGpus(Machine machine, const MachineSettings& settings) {
    for (const auto& [lane, bytes] : settings.budgets) {
        if (machine.find(lane) != nullptr || bytes == 0) continue;
        if (!lane.host().isHere()) {
            warn(concat(lane.label(), " has a budget, but is not in this machine."));
            continue;
        }
        warn(concat(lane.label(),
                    " is not in this machine. The plan takes it to exist, with the budget given."));
        machine.lanes.push_back(MachineLane::gpu(lane.gpuIndex(), "described", bytes, bytes));
        machine.lanes.back().budget = bytes;
    }
    std::ranges::sort(machine.lanes, {}, &MachineLane::lane);
    return machine;
}

}  // namespace

ModelReference modelNamedBy(const Options& options) {
    ModelReference model = Project::fromArgument(options.model).model;
    model.draft = {};
    if (options.adapter) model.adapter = parseFlag("--adapter", *options.adapter, &AdapterChoice::parse);
    return model;
}

Job::Job(const Options& options)
    : options_(options),
      start_(Project::fromArgument(options.model)),
      project_(mergedProject(options, start_)),
      engine_(options.threads),
      model_(engine_.open(project_.model, ProgressLine().progress(),
                          options.runsModel() ? Download::WhatCanRun : Download::Nothing)) {
    start_.workload.adaptTo(model_.summary().task, model_.summary().positionLimit);
    for (NamedPlan& named : project_.plans) named.plan = withoutGgufNames(named.plan, model_.outline());
    Workload& workload = project_.workload;
    workload.adaptTo(model_.summary().task, model_.summary().positionLimit);
    workload.prompt = options.prompt.value_or(workload.prompt);
    workload.maxNewTokens = options.maxNewTokens.value_or(workload.maxNewTokens);
    if (options.converses() && !Project::isProjectName(options.model))
        workload.context = std::min(Conversation::usualContext, model_.summary().positionLimit);
    workload.context = options.context.value_or(workload.context);
    if (options.inputsFile && model_.summary().task == Task::RunGraph)
        workload.files = {utf8(std::filesystem::absolute(pathFromUtf8(*options.inputsFile)))};
    checkDestinations(options, project_, model_);
    if (!options.hosts.empty()) connectToHosts();
}

void Job::connectToHosts() {
    if (const std::string obstacle = whyOnOneHost(model_.outline()); !obstacle.empty())
        return warn("--host has no effect. " + obstacle);
    for (const AddedHost& host : project_.machine.hosts) {
        if (host.access) engine_.connect(host, project_.machine, ProgressLine().progress());
    }
}

Machine Job::ratedMachine(const MachineSettings& settings) {
    // A config alone is planned at once, with whatever is known.
    engine_.calibrate(model_.tensors().empty() ? Measure::Never : engine_.worthMeasuring(), settings,
                      ProgressLine().progress());
    return refinedByStored(engine_.machine().with(settings), model_.outline(), project_.active(),
                           model_.summary().dtype);
}

PrecisionRules Job::precisionRules() const {
    if (!options_.storeAs) return {};
    return parseFlag("--store-as", *options_.storeAs,
                     [&](const std::string& text) { return PrecisionRules(text, model_.outline()); });
}

Plan Job::planAnew(const Machine& machine, PlanRequest& request) const {
    const bool isForLlamaCpp = options_.planFormat == "llama.cpp" && !options_.forAccelerate;
    request.strategy = parseStrategy(options_.strategy.value_or(""))
                           .value_or(isForLlamaCpp ? Strategy::LlamaCpp : Strategy::Fastest);
    request.forAccelerate =
        options_.forAccelerate || options_.planFormat == "accelerate" || options_.planFormat == "python";
    request.earlier = project_.active().plan;
    request.precisions = precisionRules();
    request.cachePrecision = cachePrecisionOf(options_);
    request.cacheInRam = options_.cacheInRam;
    return makePlan(model_.outline(), machine, request);
}

Job::Planned Job::choosePlan(Machine machine, PlanRequest request) {
    const Outline& outline = model_.outline();
    Plan plan = project_.active().plan;
    // So that a fault in the project's plan is laid at the project's door.
    if (!options_.deviceMap && !plan.entries().empty()) const Layout checked(outline, plan, options_.model);
    bool isBestPossible = false;
    if (!options_.deviceMap && (options_.strategy || options_.forAccelerate || plan.entries().empty())) {
        plan = planAnew(machine, request);
        isBestPossible = request.strategy == Strategy::Fastest && !request.forAccelerate &&
                         !options_.runsOn && !options_.promptOn;
    } else {
        planSource_ = options_.deviceMap.value_or(options_.model);
        if (options_.deviceMap)
            plan = readDeviceMap(readTextFile(pathFromUtf8(planSource_)), planSource_, outline);
        plan = precisionRules().applyTo(std::move(plan), outline);
        const Speedups& speedups = project_.workload.speedups;
        if (options_.pack || options_.deviceMap) plan = withPacking(plan, speedups.pack);
        // A draft leaves no use for stand-ins.
        plan = withDrafts(plan, outline.draft() ? DraftChoice::Off : speedups.draft);
        if (const auto precision = cachePrecisionOf(options_))
            plan = withCacheAs(plan, Layout(outline, plan, planSource_), *precision);
        if (options_.cacheInRam)
            plan = withCacheInRam(plan, Layout(outline, plan, planSource_), *options_.cacheInRam);
    }
    if (options_.runsOn)
        plan = runningOn(plan, Layout(outline, plan), {rootModule},
                         parseFlag("--runs-on", *options_.runsOn, &parseComputeLane));
    if (options_.promptOn)
        plan = runningOn(plan, Layout(outline, plan), {rootModule}, Lane::cpu(),
                         parseFlag("--prompt-on", *options_.promptOn, &parseComputeLane));

    Layout layout(outline, plan, planSource_);
    layout.requireLanes(machine);
    return {std::move(machine), std::move(plan), std::move(layout), isBestPossible};
}

Machine Job::machineToPlanFor() {
    requireContextWithinLimit(options_, model_.summary());
    return withBudgetedGpus(ratedMachine(project_.machine), project_.machine);
}

void Job::measureLosses() {
    const ProgressLine loading;
    const ProgressLine passes(ProgressLine::Counts::Steps);
    project_.losses = layerlane::measureLosses(engine_, model_, project_.workload, project_.machine,
                                               loading.progress(), passes.progress());
}

Job::Planned Job::plan() {
    if (model_.summary().task == Task::RunGraph) {
        if (options_.context)
            throw InputError("--context does not suit this graph. Give its sizes with --batch or --inputs.");
        if (!project_.workload.files.empty())
            project_.workload.sizes =
                RunSchedule::fromWorkload(model_, project_.workload).largestShape().sizes;
    } else if (options_.inputsFile) {
        throw InputError("--inputs sizes the plan of an exported graph only. Use --batch and --context.");
    }
    Planned planned = choosePlan(machineToPlanFor(), PlanRequest::of(project_.workload));
    // The tools that plans are exported for do not fuse.
    const bool isFused = project_.active().fused && model_.summary().whyItCannotFuse.empty();
    if (options_.planFormat.empty() && options_.fuse.value_or(isFused)) allowForFusing(planned);
    return planned;
}

void Job::allowForFusing(Planned& planned) {
    const FusedPlan fused = FusedPlan::adopt(fusedOutline_.emplace(outlineIfFused(model_)), model_.outline(),
                                             planned.plan, planned.machine, project_.workload.plannedShape());
    planned.plan = fused.plan;
    planned.layout = Layout(model_.outline(), fused.plan);
    planned.fused = fused.layout;
}

Job::Prepared Job::prepareRun() {
    model_.requireWeights();
    model_.setExactProducts(options_.exact);
    const Workload& workload = project_.workload;
    checkKindOfInput(options_, model_.summary());
    if (options_.fuse.value_or(project_.active().fused)) model_.fuse();
    RunSchedule schedule{{}, workload.warmUps, workload.repeats, workload.routing};
    if (options_.inputsFile) {
        schedule.batches = {
            inputsFromFile(model_, pathFromUtf8(*options_.inputsFile), workload.maxNewTokens)};
        schedule.batches.front().sampling = workload.sampling;
        schedule.batches.front().chunkTokens = workload.chunkTokens;
        schedule.batches.front().speedups = workload.speedups;
    } else {
        schedule = engine_.schedule(workload, project_.machine);
    }
    project_.workload.sizes = schedule.largestShape().sizes;
    for (RunInputs& batch : schedule.batches) batch.allLogits = options_.outputsFile.has_value();
    Planned planned =
        choosePlan(ratedMachine(project_.machine), {schedule.largestShape(), schedule.usualShape()});
    for (const auto& [lane, bytes] : project_.machine.budgets) {
        if (planned.machine.find(lane) == nullptr && bytes > 0)
            warn(concat(lane.label(), " has a budget, but is not in this machine."));
    }
    engine_.place(planned.plan, project_.machine, schedule.largestShape(), planSource_,
                  ProgressLine().progress());
    // Fusing may have moved a few modules.
    planned.plan = planInForce(model_);
    planned.layout = Layout(model_.outline(), planned.plan);
    if (model_.fusion() != nullptr) planned.fused = model_.fusion()->outline().layoutOf(planned.plan);
    // What is measured, and so what is predicted beside it, is this computer.
    if (!project_.machine.described.is_null())
        planned.machine = engine_.machine().with(project_.machine.forRunningOn(engine_.machine()));
    return {std::move(planned), std::move(schedule)};
}

Job::Planned Job::prepareConversation(const RunShape& shape) {
    model_.requireWeights();
    model_.setExactProducts(options_.exact);
    requireContextWithinLimit(options_, model_.summary());
    if (options_.fuse.value_or(project_.active().fused)) model_.fuse();
    // The model is taken to write half of the conversation.
    Workload timed = project_.workload;
    timed.batch = 1;
    timed.maxNewTokens = timed.context / 2;
    Planned planned = choosePlan(ratedMachine(project_.machine), {shape, timed.timedShape()});
    engine_.place(planned.plan, project_.machine, shape, planSource_, ProgressLine().progress());
    return planned;
}

void Job::saveProject(const Plan& plan, const std::optional<Json>& result) {
    if (!options_.projectFile) return;
    NamedPlan& active = project_.active();
    const bool isFused = options_.fuse.value_or(active.fused);
    if (result || plan != active.plan || isFused != active.fused)
        active = {active.name, plan, result.value_or(Json()), isFused};
    const std::string name = projectUpdateOf(options_).save(start_, project_);
    if (name != active.name)
        warn(concat(*options_.projectFile, " keeps its other plans. This one is called ", inQuotes(name),
                    " there, and is now the active one."));
}

}  // namespace layerlane::cli
