#include <functional>
#include <iostream>
#include <optional>
#include <utility>

#include "app/cli/commands.h"
#include "app/cli/deferred_failures.h"
#include "app/cli/destinations.h"
#include "app/cli/interruption.h"
#include "app/cli/job.h"
#include "app/cli/prompt_progress.h"
#include "app/cli/terminal.h"
#include "core/base/platform/console.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/engine/run/run_files.h"
#include "core/engine/run/run_model.h"
#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "core/report/profile/refinement.h"
#include "core/report/profile/stopped_run.h"
#include "core/report/view/run_review.h"
#include "core/report/view/speedup_notes.h"

namespace layerlane::cli {
namespace {

std::string layerTable(const RunProfile& profile, const Layout& layout, const Prediction& prediction) {
    const Outline& outline = layout.outline();
    std::vector<std::vector<std::string>> rows{{"layer", "lane", "runs on", "compute", "transfer",
                                                "disk wait", "predicted", "weights", "cache", "activations"}};
    constexpr ptrdiff_t networkColumn = 6;
    if (layout.usesOtherHosts()) rows.front().insert(rows.front().begin() + networkColumn, "network");
    for (const ModuleId id : outline.layers()) {
        const ModuleTimes times = profile[id].times(profile.latestPhase());
        const ModuleMemory& memory = profile[id].memory;
        const auto lane = layout.laneInUse(id);
        rows.push_back(
            {outline[id].path, lane ? lane->label() : "mixed", layout[id].runsOn.label(),
             formatSeconds(times.compute), formatSeconds(times.transfer), formatSeconds(times.disk),
             formatSeconds(prediction[profile.latestPhase()].modules[id].total()),
             formatBytes(memory.weights), formatBytes(memory.cache), formatBytes(memory.activations)});
        if (layout.usesOtherHosts())
            rows.back().insert(rows.back().begin() + networkColumn, formatSeconds(times.network));
    }
    return formatTable(rows, 3);
}

/// Ends the sentence that says what kind the figures are.
std::string layersText(const RunProfile& profile, const Layout& layout, const Prediction& prediction) {
    if (profile.isEmpty()) return ".\n";
    return concat("; times are for ",
                  profile.latestPhase() == Phase::Prompt ? "the prompt" : "one generated token", ".\n\n",
                  layerTable(profile, layout, prediction));
}

std::string runText(const ModelSummary& model, const RunResult& result, const RunProfile& profile,
                    const Layout& layout, const Fit& fit, const Prediction& prediction) {
    std::vector<std::string> peaks;
    peaks.reserve(result.peakBytes.size());
    for (const auto& [lane, bytes] : result.peakBytes)
        peaks.push_back(concat(lane.label(), " ", formatBytes(bytes), " (predicted ",
                               formatBytes(fit.lanes().at(lane).peak()), ")"));
    const std::string layers = layersText(profile, layout, prediction);
    return concat("\n\n", result.decoding ? result.describeDecoding() + "\n" : "", model.describe(),
                  "\nFigures are ", result.kindOfFigures(), layers, "\n", result.describe(), "\nPredicted ",
                  prediction.describeBasis(), ": ", prediction.describe(),
                  "\nPeak memory: ", join(peaks, ", "), "\n");
}

/// One run, from its start to the delivery of what it gave.
class CommandLineRun {
public:
    explicit CommandLineRun(const Options& options)
        : options_(options), job_(options), run_(job_.prepareRun()), profile_(model().outline().size()) {}

    int carryOut() {
        const Interruption interruption;
        std::optional<RunResult> result;
        announce();
        try {
            result = runSchedule(model(), run_.schedule, listeners(), interruption.progress());
        } catch (const Cancelled&) {
            promptProgress_.erase();
            deliverStopped();
        }
        if (result) deliver(*result);
        failures_.throwIfAny();
        Interruption::passOn();
        // A graph may mean to give infinity.
        const bool isSound = result && (!result->nonFinite || result->task == Task::RunGraph);
        return isSound ? exitDone : exitFailed;
    }

private:
    OpenModel& model() const { return job_.model(); }

    /// A run that is worth waiting for says first how long it will take.
    void announce() const {
        constexpr double shortestAnnounced = 2;
        const Prediction prediction(run_.layout, run_.machine, run_.schedule.usualShape());
        if (standardErrorIsTerminal() || prediction.totalSeconds() >= shortestAnnounced)
            std::cerr << "Predicted " << prediction.describeBasis() << ": " << prediction.describe() << "\n";
    }

    /// A prompt is printed only once it has been read, since its progress needs the line until then.
    void followPrompts(RunListeners& listeners) {
        listeners.batch = [this, others = listeners.batch](const RunInputs& inputs) {
            if (others) others(inputs);
            if (generates(model().summary().task)) unprinted_.emplace();
        };
        listeners.promptTokens = [this](int64_t done, int64_t total) {
            if (!unprinted_) return;
            promptProgress_.show(done, total);
            if (done == total) print(std::exchange(unprinted_, std::nullopt).value_or(""));
        };
        if (options_.json) return;
        listeners.text = [this](const std::string& text) {
            if (unprinted_ && text != RunResult::betweenSamples) {
                *unprinted_ += text;
            } else {
                print(text);
            }
        };
    }

    RunListeners listeners() {
        RunListeners listeners;
        if (!options_.noProfile) {
            listeners.records = [this](const std::vector<CallRecord>& records) {
                for (const CallRecord& record : records) profile_.add(record);
            };
        }
        if (options_.outputsFile)
            files_.keepOutputs(pathFromUtf8(*options_.outputsFile), model().summary().task, listeners);
        if (options_.traceFile) files_.keepTrace(pathFromUtf8(*options_.traceFile), run_.layout, listeners);
        followPrompts(listeners);
        return listeners;
    }

    void deliver(const RunResult& result) {
        const Layout& layout = run_.layout;
        const Fit fit(run_.layoutInMemory(), run_.machine, run_.schedule.largestShape());
        const Prediction prediction(layout, run_.machine, run_.schedule.usualShape(),
                                    run_.fused ? nullptr : &fit);
        const std::string deviation = RunReview(result, profile_, prediction).deviation;
        job_.project().workload.routing = result.routing;
        failures_.attempt([&] {
            job_.saveProject(run_.plan, storedReport(result, profile_, layout, prediction,
                                                     conditionsOf(run_.machine, model().summary().dtype)));
        });
        finishFile(options_.traceFile, OutputKind::Trace, [&] { files_.finishTrace(); });
        finishFile(options_.outputsFile, OutputKind::Tensors, [&] { files_.finishOutputs(result); });
        if (options_.json) {
            Json report =
                runReport(result, profile_, layout, prediction, model().outline().subtree(rootModule));
            report["predicted"]["peak_bytes"] = bytesByLaneToJson(fit.peaks());
            if (!deviation.empty()) report["deviation"] = deviation;
            report["random_weights"] = model().summary().randomWeights;
            printJson(report);
            return;
        }
        // Only the first sample of each batch is streamed, and a batch's others would go unseen.
        if (result.samples.size() > run_.schedule.batches.size())
            print("\n\nAll samples:\n\n" + result.output());
        print(runText(model().summary(), result, profile_, layout, fit, prediction));
        print(SpeedupNotes(layout, run_.machine, fit, prediction, &result).describe());
        if (!deviation.empty()) print(deviation + "\n");
    }

    /// Outputs are left unwritten, since a part of them could be taken for the whole.
    void deliverStopped() {
        const Layout& layout = run_.layout;
        const StoppedRun stopped{layout, profile_, run_.schedule.usualShape(),
                                 run_.machine.isSimulated() && layout.usesGpus(),
                                 model().fusion() != nullptr};
        const bool isWorthSaving = stopped.supersedes(job_.project().active().result);
        failures_.attempt([&] {
            job_.saveProject(run_.plan, isWorthSaving ? std::optional(stopped.storedReport()) : std::nullopt);
        });
        finishFile(options_.traceFile, OutputKind::Trace, [&] { files_.finishTrace(); });
        if (options_.json) {
            printJson(stopped.report(model().outline().subtree(rootModule)));
        } else if (profile_.isEmpty()) {
            print("\n\nStopped.\n");
        } else {
            print(concat("\n\nStopped. Figures so far are ", stopped.kindOfFigures(),
                         layersText(profile_, layout, Prediction(layout, run_.machine, stopped.shape))));
        }
    }

    /// The place is checked again, since something may have been put there during the run.
    void finishFile(const std::optional<std::string>& path, OutputKind kind,
                    const std::function<void()>& finish) {
        if (!path) return;
        failures_.attempt([&] {
            checkReplaceable(options_, *path, kind);
            finish();
        });
    }

    const Options& options_;
    Job job_;
    Job::Prepared run_;
    RunProfile profile_;
    PromptProgress promptProgress_;
    std::optional<std::string> unprinted_;
    RunFiles files_;
    DeferredFailures failures_;
};

}  // namespace

int runCommand(const Options& options) {
    return CommandLineRun(options).carryOut();
}

int verifyCommand(const Options& options) {
    Job job(options);
    const Job::Prepared run = job.prepareRun();
    const Verdict verdict = verifyPlan(job.model(), run.schedule, run.machine);
    if (options.json) {
        printJson(verdict.toJson());
    } else {
        print(verdict.describe() + "\n");
    }
    return verdict.kind == Verdict::Kind::Different ? exitFailed : exitDone;
}

}  // namespace layerlane::cli
