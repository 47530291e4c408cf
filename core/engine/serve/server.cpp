#include "core/engine/serve/server.h"

#include <chrono>
#include <optional>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/device/failure.h"
#include "core/device/out_of_memory.h"
#include "core/engine/files/hub_refresh.h"
#include "core/engine/measure/measure_tensor.h"
#include "core/engine/open/fused_fit.h"
#include "core/engine/run/run_model.h"
#include "core/engine/run/verify.h"
#include "core/engine/serve/gpu_check.h"
#include "core/engine/serve/request_queue.h"
#include "core/plan/planners/planner.h"

namespace layerlane {
namespace {

using EventBody = decltype(protocol::Event::body);

constexpr std::chrono::milliseconds progressInterval(50);

/// Deals at once with a request that must not wait behind a run, and queues any other.
struct RequestRouter {
    int64_t id;
    RequestQueue& queue;
    EventWriter& writer;

    void operator()(protocol::Stop /*stop*/) const { queue.stopAll(); }
    void operator()(protocol::Replan replan) const { queue.offerReplan(id, std::move(replan)); }
    void operator()(const protocol::Browse& browse) const {
        writer.send({id, protocol::Listed{protocol::FolderListing::of(browse.path)}});
    }
    void operator()(RequestQueue::Work work) const { queue.push(id, std::move(work)); }
};

void readRequests(std::istream& input, RequestQueue& queue, EventWriter& writer) {
    for (std::string line; std::getline(input, line);) {
        if (trimmed(line).empty()) continue;
        try {
            protocol::Request request = protocol::decodeRequest(line);
            std::visit(RequestRouter{request.id, queue, writer}, std::move(request.body));
        } catch (const std::exception& error) {
            writer.send({protocol::requestIdOf(line), protocol::Failed{messageOf(error), true}});
        }
    }
    queue.close();
}

std::map<int64_t, std::string> shardsOf(const OpenModel& model) {
    std::map<int64_t, std::string> shards;
    const InputFile* previous = nullptr;
    int64_t position = 0;
    for (const OutlineModule& module : model.outline().modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            const auto location = model.locate(tensor.name);
            const InputFile* file = location ? location->file.get() : nullptr;
            if (file != previous) shards[position] = file != nullptr ? utf8(file->path().filename()) : "";
            previous = file;
            ++position;
        }
    }
    return shards;
}

/// Carries out one request.
class RequestHandler {
public:
    RequestHandler(Engine& engine, EventWriter& writer, RequestQueue& queue, const RequestQueue::Item& item)
        : engine_(engine),
          writer_(writer),
          queue_(queue),
          request_(item),
          progress_{std::bind_front(&RequestHandler::report, this, true), item.stop} {}

    /// False if the engine can do no more.
    bool answer() {
        EventBody outcome = attempt();
        const auto* failure = std::get_if<protocol::Failed>(&outcome);
        const bool goesOn = failure == nullptr || !failure->endsEngine;
        send(std::move(outcome));
        return goesOn;
    }

    EventBody operator()(const protocol::Open& open) {
        if (open.refreshes) refreshFromHub(open.model, progress_);
        const OpenModel& model = engine_.open(open.model, progress_, Download::Nothing);
        engine_.calibrate(engine_.worthMeasuring(), open.machine, progress_);
        protocol::Opened opened{model.summary(), engine_.machine(), shardsOf(model), model.awaitsDownload()};
        try {
            opened.fused = outlineIfFused(model);
        } catch (const InputError& error) {
            opened.model.whyItCannotFuse = error.what();
        }
        return opened;
    }

    EventBody operator()(const protocol::Run& run) {
        OpenModel& model = engine_.use(run.model, progress_);
        const RunSchedule schedule = prepare(model, run, "Running");
        RunListeners listeners;
        listeners.records = [&](const std::vector<CallRecord>& records) {
            reportPrompt(model.outline(), records.back());
            send(protocol::CallRecords{records});
        };
        listeners.trace = [this](const TracePiece& piece) { send(protocol::Traced{piece}); };
        if (!run.profiles) {
            listeners.records = nullptr;
            listeners.trace = nullptr;
        }
        listeners.shapes = [this](const std::vector<CallShapes>& calls) { send(protocol::Shapes{calls}); };
        listeners.steps = std::bind_front(&RequestHandler::report, this, false);
        listeners.replan = [&] { return takeUpNewPlan(model, run.machine, schedule.largestShape()); };
        listeners.text = [this](const std::string& text) { send(protocol::Text{text}); };
        return protocol::Finished{runSchedule(model, schedule, listeners, progress_)};
    }

    EventBody operator()(const protocol::Verify& verify) {
        OpenModel& model = engine_.use(verify.model, progress_);
        return protocol::Verified{
            verifyPlan(model, prepare(model, verify, "Verifying"),
                       engine_.machine().with(verify.machine.forRunningOn(engine_.machine())), progress_)};
    }

    EventBody operator()(const protocol::Inspect& inspect) {
        return protocol::Inspected{
            measureTensor(engine_.use(inspect.model, progress_), inspect.tensor, progress_)};
    }

    EventBody operator()(const protocol::Save& save) {
        return protocol::Saved{engine_.use(save.model, progress_).save(save.options, progress_).bytes};
    }

    EventBody operator()(const protocol::CheckGpus& check) {
        engine_.close();
        const auto passOn = [this](const CheckFinding& finding) { send(protocol::Found{finding}); };
        return protocol::Checked{checkGpus({.full = check.full}, passOn, progress_)};
    }

private:
    EventBody attempt() {
        const ScopedWarningHandler relay([this](const std::string& text) { send(protocol::Warning{text}); });
        try {
            progress_.throwIfStopped();
            return std::visit(*this, request_.work);
        } catch (const Cancelled&) {
            return protocol::Stopped();
        } catch (const std::exception& error) {
            const Failure failure = describeFailure(error);
            return protocol::Failed{failure.message, dynamic_cast<const InputError*>(&error) != nullptr,
                                    failure.isFatal};
        }
    }

    RunSchedule prepare(OpenModel& model, const protocol::Job& job, const std::string& stage) {
        model.requireWeights();
        RunSchedule schedule = engine_.schedule(job.workload, job.machine);
        if (job.fused && model.fusion() == nullptr) model.fuse();
        if (!job.fused && model.fusion() != nullptr) model.unfuse();
        const Plan plan = job.plan.entries().empty()
                              ? makePlan(model.outline(), engine_.machine().with(job.machine),
                                         {schedule.largestShape(), schedule.usualShape()})
                              : job.plan;
        engine_.place(plan, job.machine, schedule.largestShape(), "The plan", progress_);
        progress_.report(stage, 0, 0);
        return schedule;
    }

    /// A plan that cannot be taken up costs the run nothing.
    bool takeUpNewPlan(OpenModel& model, const MachineSettings& running, const RunShape& shape) {
        const auto replan = queue_.takeReplan(request_.id);
        if (!replan) return false;
        const auto simulated = [&](const MachineSettings& settings) {
            return settings.forRunningOn(engine_.machine()).simulatedGpus;
        };
        try {
            if (simulated(replan->machine) != simulated(running))
                throw InputError("Simulated GPUs can only change between runs.");
            const c10::InferenceMode ordinaryTensors(false);
            engine_.place(replan->plan, replan->machine, shape, "The new one", progress_,
                          Engine::Moment::DuringRun);
        } catch (const Error& error) {
            progress_.throwIfStopped();
            if (!model.dispatcher().plan()) throw;
            warn(concat("The run goes on with the plan that it had. ", error.what()));
            return false;
        }
        send(protocol::Replanned{replan->plan});
        return true;
    }

    /// The first prompt may take minutes, so it is counted in layers.
    void reportPrompt(const Outline& outline, const CallRecord& latest) {
        if (latest.round + latest.step > 0 || latest.module == rootModule) return;
        const auto& layers = outline.layers();
        report(false, "Reading the prompt", std::ranges::lower_bound(layers, latest.module) - layers.begin(),
               std::ssize(layers));
    }

    void report(bool countsBytes, const std::string& stage, int64_t done, int64_t total) {
        const auto now = std::chrono::steady_clock::now();
        if (stage == lastStage_ && now - lastReport_ < progressInterval) return;
        lastStage_ = stage;
        lastReport_ = now;
        send(protocol::Working{stage, done, total, countsBytes});
    }

    void send(EventBody body) { writer_.send({request_.id, std::move(body)}); }

    Engine& engine_;
    EventWriter& writer_;
    RequestQueue& queue_;
    const RequestQueue::Item& request_;
    Progress progress_;
    std::string lastStage_;
    std::chrono::steady_clock::time_point lastReport_;
};

}  // namespace

void serve(Engine& engine, std::istream& input, const EventWriter::Sink& sink,
           const std::function<void()>& endProcess) {
    RequestQueue queue;
    EventWriter writer(sink, [&] { queue.stopAll(); });
    writer.send({0, protocol::Hello{engine.machine()}});
    const std::jthread reader([&] { readRequests(input, queue, writer); });
    while (const auto item = queue.pop()) {
        if (RequestHandler(engine, writer, queue, *item).answer() || !endProcess) continue;
        writer.close();
        endProcess();
    }
}

}  // namespace layerlane
