#include "core/engine/server.h"

#include <chrono>
#include <optional>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/device/out_of_memory.h"
#include "core/engine/run_model.h"
#include "core/engine/verify.h"
#include "core/plan/planner.h"

namespace layerlane {
namespace {

using EventBody = decltype(protocol::Event::body);

constexpr std::chrono::milliseconds progressInterval(50);

/// Requests on their way from the reading thread to the working one.
class RequestQueue {
public:
    struct Item {
        protocol::Request request;
        std::stop_token stop;
    };

    void push(protocol::Request request) {
        const std::lock_guard lock(mutex_);
        items_.push_back({std::move(request), stop_.get_token()});
        changed_.notify_one();
    }

    /// Stops every request pushed so far.
    void stopAll() {
        const std::lock_guard lock(mutex_);
        std::exchange(stop_, {}).request_stop();
    }

    void close() {
        const std::lock_guard lock(mutex_);
        closed_ = true;
        changed_.notify_one();
    }

    /// Nothing once it is closed and empty.
    std::optional<Item> pop() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
        if (items_.empty()) return std::nullopt;
        Item item = std::move(items_.front());
        items_.pop_front();
        return item;
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Item> items_;
    std::stop_source stop_;
    bool closed_ = false;
};

void readRequests(std::istream& input, RequestQueue& queue, EventWriter& writer) {
    for (std::string line; std::getline(input, line);) {
        if (trimmed(line).empty()) continue;
        try {
            protocol::Request request = protocol::decodeRequest(line);
            if (std::holds_alternative<protocol::Stop>(request.body)) {
                queue.stopAll();
            } else {
                queue.push(std::move(request));
            }
        } catch (const std::exception& error) {
            writer.send({protocol::requestIdOf(line), protocol::Failed{messageOf(error), true}});
        }
    }
    queue.close();
}

/// Carries out one request.
class RequestHandler {
public:
    RequestHandler(Engine& engine, EventWriter& writer, const RequestQueue::Item& item)
        : engine_(engine),
          writer_(writer),
          request_(item.request),
          progress_{std::bind_front(&RequestHandler::report, this), item.stop} {}

    void answer() {
        const WarningHandler outer =
            setWarningHandler([this](const std::string& text) { send(protocol::Warning{text}); });
        EventBody outcome = attempt();
        setWarningHandler(outer);
        send(std::move(outcome));
    }

    EventBody operator()(const protocol::Open& open) {
        const OpenModel& model = engine_.open(open.model, progress_);
        engine_.calibrate(engine_.worthMeasuring(), open.machine, progress_);
        return protocol::Opened{model.summary(), engine_.machine()};
    }

    EventBody operator()(const protocol::Run& run) {
        OpenModel& model = engine_.use(run.model, progress_);
        const RunListeners listeners{[this](const auto& samples) { send(protocol::Samples{samples}); },
                                     [this](const std::string& text) { send(protocol::Text{text}); }};
        return protocol::Finished{runModel(model, prepare(model, run, "Running"), listeners, progress_)};
    }

    EventBody operator()(const protocol::Verify& verify) {
        OpenModel& model = engine_.use(verify.model, progress_);
        return protocol::Verified{
            verifyPlan(model, prepare(model, verify, "Verifying"),
                       engine_.machine().with(verify.machine.forRunningOn(engine_.machine())), progress_)};
    }

    EventBody operator()(const protocol::Stop& /*stop*/) { return protocol::Stopped(); }

private:
    EventBody attempt() {
        try {
            progress_.throwIfStopped();
            return std::visit(*this, request_.body);
        } catch (const Cancelled&) {
            return protocol::Stopped();
        } catch (const InputError& error) {
            return protocol::Failed{error.what(), true};
        } catch (const std::exception& error) {
            return protocol::Failed{messageOf(error), false};
        }
    }

    RunInputs prepare(OpenModel& model, const protocol::Job& job, const std::string& stage) {
        model.requireWeights();
        RunInputs inputs = RunInputs::fromWorkload(model, job.workload);
        const Plan plan = job.plan.entries().empty()
                              ? makePlan(model.outline(), engine_.machine().with(job.machine),
                                         {inputs.shape(), inputs.shape()})
                              : job.plan;
        engine_.place(plan, job.machine, inputs.shape(), "The plan", progress_);
        progress_.report(stage, 0, 0);
        return inputs;
    }

    void report(const std::string& stage, int64_t done, int64_t total) {
        const auto now = std::chrono::steady_clock::now();
        if (stage == lastStage_ && now - lastReport_ < progressInterval) return;
        lastStage_ = stage;
        lastReport_ = now;
        send(protocol::Working{stage, done, total});
    }

    void send(EventBody body) { writer_.send({request_.id, std::move(body)}); }

    Engine& engine_;
    EventWriter& writer_;
    const protocol::Request& request_;
    Progress progress_;
    std::string lastStage_;
    std::chrono::steady_clock::time_point lastReport_;
};

}  // namespace

void serve(Engine& engine, std::istream& input, const EventWriter::Sink& sink) {
    RequestQueue queue;
    EventWriter writer(sink, [&] { queue.stopAll(); });
    writer.send({0, protocol::Hello{engine.machine()}});
    const std::jthread reader([&] { readRequests(input, queue, writer); });
    while (const auto item = queue.pop()) RequestHandler(engine, writer, *item).answer();
}

}  // namespace layerlane
