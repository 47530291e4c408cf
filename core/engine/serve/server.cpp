#include "core/engine/serve/server.h"

#include <chrono>
#include <optional>

#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/failure.h"
#include "core/device/out_of_memory.h"
#include "core/engine/batches/samples.h"
#include "core/engine/endpoint/endpoint.h"
#include "core/engine/files/gguf_choices.h"
#include "core/engine/files/hub_refresh.h"
#include "core/engine/measure/measure_tensor.h"
#include "core/engine/open/fused_fit.h"
#include "core/engine/quality/measure_losses.h"
#include "core/engine/run/run_model.h"
#include "core/engine/run/verify.h"
#include "core/engine/serve/gpu_check.h"
#include "core/engine/serve/request_queue.h"
#include "core/inputs/tokenizer_source.h"
#include "core/plan/planners/planner.h"

namespace layerlane {
namespace {

using EventBody = decltype(protocol::Event::body);
using Unit = protocol::Working::Unit;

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

/// The model's own settings; nothing if it cannot hold a conversation.
std::optional<Sampling> samplingInConversation(OpenModel& model) {
    const ModelSummary& summary = model.summary();
    if (summary.task != Task::ContinueText || !summary.whyItCannotRun.empty()) return std::nullopt;
    try {
        if (!model.tokenizerSource().chatFormat()) return std::nullopt;
        return Responder(model, {}).sampling({.seed = 0});
    } catch (const InputError& error) {
        warn(concat("The model can run samples, but not hold a conversation. ", error.what()));
        return std::nullopt;
    }
}

/// The length of a turn's prompt; 0 if it is so far beyond the model's own limit that it is not worth
/// counting.
int64_t countTokens(OpenModel& model, Responder& responder, const std::vector<ChatMessage>& messages) {
    const std::string text = responder.chatFormat().render(messages);
    if (model.tokenizer().isFarLongerThan(text, model.summary().positionLimit)) return 0;
    return std::ssize(responder.chatFormat().encodeRendered(model.tokenizer(), text));
}

ApiServer openPort(const protocol::Serve& serve) {
    const std::string key =
        serve.key.empty() ? environmentVariable("LAYERLANE_API_KEY").value_or("") : serve.key;
    try {
        return ApiServer({.port = serve.port, .key = key, .modelName = serve.model.name()});
    } catch (const InputError& error) {
        throw InputError(
            concat(error.what(), " The port is set in the Run menu, and the key by LAYERLANE_API_KEY."));
    }
}

/// Carries out one request.
class RequestHandler {
public:
    RequestHandler(Engine& engine, EventWriter& writer, RequestQueue& queue, const RequestQueue::Item& item)
        : engine_(engine),
          writer_(writer),
          queue_(queue),
          request_(item),
          progress_{std::bind_front(&RequestHandler::report, this, Unit::Bytes), item.stop} {}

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
        try {
            engine_.open(open.model, progress_, Download::Nothing);
        } catch (const InputError& error) {
            return protocol::Failed{describeFailure(error).message, true, false, 0,
                                    suggestedGgufOf(open.model, progress_)};
        }
        OpenModel& model = engine_.use(open.model, progress_, Download::Nothing);
        engine_.calibrate(engine_.worthMeasuring(), open.machine, progress_);
        protocol::Opened opened{model.summary(), engine_.machine(), shardsOf(model), model.awaitsDownload()};
        try {
            opened.fused = outlineIfFused(model);
        } catch (const InputError& error) {
            opened.model.whyItCannotFuse = error.what();
        }
        const std::optional<Sampling> sampling = samplingInConversation(model);
        opened.converses = sampling.has_value();
        opened.ownSampling = sampling.value_or(Sampling());
        return opened;
    }

    EventBody operator()(const protocol::Connect& connect) {
        engine_.use(connect.model, progress_, Download::Nothing);
        engine_.keepOnly(connect.machine);
        std::vector<std::string> problems;
        for (const AddedHost& host : connect.machine.hosts) {
            try {
                if (host.access) engine_.connect(host, connect.machine, progress_);
            } catch (const Error& error) {
                progress_.throwIfStopped();
                problems.emplace_back(error.what());
            }
        }
        return protocol::Connected{engine_.machine(), std::move(problems)};
    }

    EventBody operator()(const protocol::Glance& glance) {
        const OpenModel& model = engine_.open(glance.model, progress_, Download::Nothing);
        engine_.calibrate(Measure::Never);
        return protocol::Glanced{
            model.summary(), engine_.machine(),
            glance.listsChoices ? ggufChoicesOf(glance.model, progress_) : std::vector<std::string>()};
    }

    EventBody operator()(const protocol::Count& count) {
        return protocol::Counted{
            countLongestSample(engine_.use(count.model, progress_, Download::Nothing), count.workload)};
    }

    EventBody operator()(const protocol::Weigh& weigh) {
        OpenModel& model = engine_.use(weigh.model, progress_);
        const Progress steps{std::bind_front(&RequestHandler::report, this, Unit::Steps), request_.stop};
        return protocol::Weighed{
            measureLosses(engine_, model, weigh.workload, weigh.machine, progress_, steps)};
    }

    EventBody operator()(const protocol::Run& run) {
        OpenModel& model = engine_.use(run.model, progress_);
        const RunSchedule schedule = prepare(model, run, "Running");
        RunListeners listeners = listenersFor(model, run);
        listeners.steps = std::bind_front(&RequestHandler::report, this, Unit::Steps);
        // The short prompts of later samples and repeats must not interrupt the count of the whole run.
        listeners.promptTokens = [this, reportPrompt = listeners.promptTokens](int64_t done, int64_t total) {
            if (lastStage_ != "Generating" || total > RunShape::usualChunk) reportPrompt(done, total);
        };
        listeners.text = [this](const std::string& text) { send(protocol::Text{text}); };
        return protocol::Finished{runSchedule(model, schedule, listeners, progress_)};
    }

    EventBody operator()(const protocol::Ask& ask) {
        OpenModel& model = engine_.use(ask.model, progress_);
        Responder responder = responderFor(model, ask);
        ReplyListeners listeners{.run = listenersFor(model, ask)};
        listeners.content = [this](const std::string& text) { send(protocol::Said{.content = text}); };
        listeners.reasoning = [this](const std::string& text) { send(protocol::Said{.reasoning = text}); };
        try {
            Reply reply =
                responder.answer({ask.messages, ask.sampling, ask.maxNewTokens}, listeners, progress_);
            return protocol::Answered{std::move(reply.message), std::move(reply.run)};
        } catch (const ContextFull& error) {
            return protocol::Failed{error.what(), true, false, countTokens(model, responder, ask.messages)};
        }
    }

    EventBody operator()(const protocol::Serve& serve) {
        // First, so that a port which is taken is found before the weights are loaded.
        ApiServer server = openPort(serve);
        OpenModel& model = engine_.use(serve.model, progress_);
        Responder responder = responderFor(model, serve);
        EndpointListeners listeners;
        listeners.listening = [this](const std::string& url, const std::string& key) {
            send(protocol::Listening{url, key});
        };
        listeners.began = [&] {
            send(protocol::Serving());
            takeUpNewPlan(model, Engine::Moment::BetweenRuns);
            // A new plan that fails part of the way leaves none in force.
            if (!model.plan()) {
                const c10::InferenceMode ordinaryTensors(false);
                engine_.place(placed_, placedOn_, placedFor_, "The plan", progress_);
            }
            return ReplyListeners{.run = listenersFor(model, serve)};
        };
        listeners.answered = [this](const Reply& reply) { send(protocol::Served{reply.run}); };
        listeners.unanswered = [this](const std::string& why) { send(protocol::Served{std::nullopt, why}); };
        serveEndpoint(responder, server, {}, listeners, progress_);
        return protocol::Stopped();
    }

    EventBody operator()(const protocol::Verify& verify) {
        OpenModel& model = engine_.use(verify.model, progress_);
        const RunSchedule schedule = prepare(model, verify, "Verifying");
        const Machine machine = engine_.machine();
        return protocol::Verified{
            verifyPlan(model, schedule, machine.with(verify.machine.forRunningOn(machine)), progress_)};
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
        engine_.connect(job.plan, job.machine, progress_);
        RunSchedule schedule = engine_.schedule(job.workload, job.machine);
        place(model, job, {schedule.largestShape(), schedule.usualShape()});
        progress_.report(stage, 0, 0);
        return schedule;
    }

    /// Places the model for a conversation that fills the job's context.
    Responder responderFor(OpenModel& model, const protocol::Job& job) {
        Responder responder(model, job.workload);
        place(model, job, {Responder::shapeFor(job.workload), job.workload.timedShape()});
        return responder;
    }

    void place(OpenModel& model, const protocol::Job& job, const PlanRequest& sizes) {
        if (job.fused && model.fusion() == nullptr) model.fuse();
        if (!job.fused && model.fusion() != nullptr) model.unfuse();
        placed_ = job.plan.entries().empty()
                      ? makePlan(model.outline(), engine_.machine().with(job.machine), sizes)
                      : job.plan;
        placedOn_ = job.machine;
        placedFor_ = sizes.fitShape;
        engine_.place(placed_, placedOn_, placedFor_, "The plan", progress_);
    }

    /// They send what is measured to the window, and take up its new plans. Steps are counted as an answer's
    /// are, whose length is not known.
    RunListeners listenersFor(OpenModel& model, const protocol::Job& job) {
        RunListeners listeners;
        if (job.profiles) {
            listeners.records = [this](const std::vector<CallRecord>& records) {
                send(protocol::CallRecords{records});
            };
            listeners.trace = [this](const TracePiece& piece) { send(protocol::Traced{piece}); };
        }
        listeners.routing = [this](const Routing& routing) { send(protocol::Routed{routing}); };
        listeners.shapes = [this](const std::vector<CallShapes>& calls) { send(protocol::Shapes{calls}); };
        listeners.promptTokens =
            std::bind_front(&RequestHandler::report, this, Unit::Tokens, "Reading the prompt");
        listeners.steps = [this](const std::string& /*stage*/, int64_t done, int64_t /*total*/) {
            report(Unit::Tokens, "Answering", done, 0);
        };
        listeners.replan = [this, &model] { return takeUpNewPlan(model, Engine::Moment::DuringRun); };
        return listeners;
    }

    /// A plan that cannot be taken up costs the run nothing.
    bool takeUpNewPlan(OpenModel& model, Engine::Moment moment) {
        const auto replan = queue_.takeReplan(request_.id);
        if (!replan) return false;
        const auto simulated = [&](const MachineSettings& settings) {
            return settings.forRunningOn(engine_.machine()).simulatedGpus;
        };
        try {
            if (moment == Engine::Moment::DuringRun && simulated(replan->machine) != simulated(placedOn_))
                throw InputError("Simulated GPUs can only change between runs.");
            const c10::InferenceMode ordinaryTensors(false);
            engine_.place(replan->plan, replan->machine, placedFor_, "The new one", progress_, moment);
        } catch (const Error& error) {
            progress_.throwIfStopped();
            if (moment == Engine::Moment::DuringRun && !model.dispatcher().plan()) throw;
            warn(concat("The run goes on with the plan that it had. ", error.what()));
            return false;
        }
        placed_ = replan->plan;
        placedOn_ = replan->machine;
        send(protocol::Replanned{replan->plan});
        return true;
    }

    void report(Unit unit, const std::string& stage, int64_t done, int64_t total) {
        const auto now = std::chrono::steady_clock::now();
        if (stage == lastStage_ && now - lastReport_ < progressInterval) return;
        lastStage_ = stage;
        lastReport_ = now;
        send(protocol::Working{stage, done, total, unit});
    }

    void send(EventBody body) { writer_.send({request_.id, std::move(body)}); }

    Engine& engine_;
    EventWriter& writer_;
    RequestQueue& queue_;
    const RequestQueue::Item& request_;
    Progress progress_;
    /// The last plan that was placed, and what it was placed with.
    Plan placed_;
    MachineSettings placedOn_;
    RunShape placedFor_;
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
