#include <ATen/ATen.h>

#include "app/cli/commands.h"
#include "app/cli/job.h"
#include "app/cli/terminal.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/safetensors.h"
#include "core/dispatch/tensor_files.h"
#include "core/engine/run_model.h"
#include "core/engine/verify.h"
#include "core/nn/dtypes.h"
#include "core/plan/fit.h"
#include "core/profile/refinement.h"

namespace layerlane::cli {
namespace {

std::string layerTable(const RunProfile& profile, const Layout& layout, const Prediction& prediction) {
    const Outline& outline = layout.outline();
    std::vector<std::vector<std::string>> rows{{"layer", "lane", "runs on", "compute", "transfer",
                                                "disk wait", "predicted", "weights", "cache", "activations"}};
    for (const ModuleId id : outline.layers()) {
        const ModuleTimes times = profile[id].times(profile.latestPhase());
        const ModuleMemory& memory = profile[id].memory;
        const auto lane = layout.laneOf(id);
        rows.push_back(
            {outline[id].path, lane ? lane->label() : "mixed", layout[id].runsOn.label(),
             formatSeconds(times.compute), formatSeconds(times.transfer), formatSeconds(times.disk),
             formatSeconds(prediction[profile.latestPhase()].modules[id].total()),
             formatBytes(memory.weights), formatBytes(memory.cache), formatBytes(memory.activations)});
    }
    return formatTable(rows, 3);
}

std::string runText(const ModelSummary& model, const RunResult& result, const RunProfile& profile,
                    const Layout& layout, const Fit& fit, const Prediction& prediction) {
    std::vector<std::string> peaks;
    peaks.reserve(result.peakBytes.size());
    for (const auto& [lane, bytes] : result.peakBytes)
        peaks.push_back(concat(lane.label(), " ", formatBytes(bytes), " (predicted ",
                               formatBytes(fit.lanes().at(lane).peak()), ")"));
    const std::string layers =
        profile.isEmpty()
            ? ".\n"
            : concat("; times are for ",
                     profile.latestPhase() == Phase::Prompt ? "the prompt" : "one generated token", ".\n\n",
                     layerTable(profile, layout, prediction));
    return concat("\n\n", result.decoding ? result.describeDecoding() + "\n" : "", model.describe(),
                  "\nFigures are ", result.kindOfFigures(), layers, "\n", result.describe(), "\nPredicted ",
                  prediction.describeBasis(), ": ", prediction.describe(),
                  "\nPeak memory: ", join(peaks, ", "), "\n");
}

/// Joins the steps along the positions, with no second copy in memory.
void saveLogits(const std::filesystem::path& path, const std::vector<at::Tensor>& steps, Task task) {
    std::vector<int64_t> shape{steps.front().size(0), 0, steps.front().size(2)};
    for (const at::Tensor& step : steps) shape[1] += step.size(1);
    if (task == Task::ClassifyText || task == Task::ClassifyImage) shape.erase(shape.begin() + 1);
    writeSafetensors(path, {{"logits", toDType(steps.front().scalar_type()), shape, [&](AtomicFile& file) {
                                 for (int64_t sequence = 0; sequence < shape[0]; ++sequence) {
                                     for (const at::Tensor& step : steps) writeTensor(file, step[sequence]);
                                 }
                             }}});
}

/// Before the run, so that a long one is not lost to a mistyped folder.
void checkOutputFile(const std::optional<std::string>& path, const OpenModel& model) {
    if (!path) return;
    if (model.ownsFile(pathFromUtf8(*path))) {
        throw InputError(concat(
            *path, " is one of the model's own files, which are only ever read. Choose another name."));
    }
    const AtomicFile probe(pathFromUtf8(*path));
}

}  // namespace

int runCommand(const Options& options) {
    Job job(options);
    OpenModel& model = job.model();
    checkOutputFile(options.outputsFile, model);
    checkOutputFile(options.traceFile, model);
    checkOutputFile(options.projectFile, model);
    const Job::Prepared run = job.prepareRun();

    RunProfile profile(model.outline().size());
    std::vector<ModuleSample> calls;
    Trace trace(SIZE_MAX);
    std::vector<at::Tensor> logits;
    NamedTensors outputs;
    RunListeners listeners;
    listeners.samples = [&](const std::vector<ModuleSample>& samples) {
        for (const ModuleSample& sample : samples) profile.add(sample);
        if (options.traceFile) calls.insert(calls.end(), samples.begin(), samples.end());
    };
    if (options.traceFile) listeners.trace = [&](const TracePiece& piece) { trace.add(piece); };
    if (options.noProfile) listeners.samples = nullptr;
    if (options.outputsFile) listeners.logits = [&](const at::Tensor& step) { logits.push_back(step); };
    if (options.outputsFile) listeners.outputs = [&](const NamedTensors& named) { outputs = named; };
    if (!options.json) listeners.text = &print;
    const RunResult result = runSchedule(model, run.schedule, listeners);

    // Only the first sample of each batch is streamed, and a batch's others would go unseen.
    if (!options.json && result.samples.size() > run.schedule.batches.size())
        print("\n\nAll samples:\n\n" + result.output());

    const Layout& layout = run.layout;
    const Fit fit(layout, run.machine, run.schedule.largestShape());
    const Prediction prediction(layout, run.machine, run.schedule.usualShape());
    job.project().workload.routing = result.routing;
    if (options.projectFile)
        job.saveProject(run.plan, storedReport(result, profile, layout, prediction,
                                               conditionsOf(run.machine, model.summary().dtype)));
    if (options.outputsFile && outputs.empty())
        saveLogits(pathFromUtf8(*options.outputsFile), logits, result.task);
    if (options.outputsFile && !outputs.empty()) saveTensors(pathFromUtf8(*options.outputsFile), outputs);
    if (options.traceFile)
        writeTextFile(pathFromUtf8(*options.traceFile), dumpJson(trace.toTraceEvents(layout, calls)));
    if (options.json) {
        Json report = runReport(result, profile, layout, prediction, model.outline().subtree(rootModule));
        report["predicted"]["peak_bytes"] = bytesByLaneToJson(fit.peaks());
        report["random_weights"] = model.summary().randomWeights;
        printJson(report);
    } else {
        print(runText(model.summary(), result, profile, layout, fit, prediction));
    }
    return exitDone;
}

int verifyCommand(const Options& options) {
    Job job(options);
    const Job::Prepared run = job.prepareRun();
    const Verdict verdict = verifyPlan(job.model(), run.schedule.batches.front(), run.machine);
    if (options.json) {
        printJson(verdict.toJson());
    } else {
        print(verdict.describe() + "\n");
    }
    return verdict.kind == Verdict::Kind::Different ? exitFailed : exitDone;
}

}  // namespace layerlane::cli
