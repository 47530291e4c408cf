#include "core/engine/lend/block_runner.h"

#include <c10/core/InferenceMode.h>

#include "core/engine/measure/call_probes.h"
#include "core/engine/run/cold_start.h"
#include "core/engine/run/run_model.h"
#include "core/kernels/single_steps.h"
#include "core/report/protocol/tables.h"

namespace layerlane {

BlockRunner::BlockRunner(OpenModel& model, Host self, Reply reply)
    : model_(model), self_(self), reply_(std::move(reply)) {}

Layout BlockRunner::ownLayout() const {
    return seenFrom(self_, Layout(model_.outline(), planInForce(model_)));
}

void BlockRunner::followPlan() {
    openStages_.clear();
    if (std::exchange(stages_, model_.sessionPlan().stages) != stages_) sessions_.clear();
    const Layout layout = ownLayout();
    if (profiler_) return profiler_->follow(layout);
    startMatrixLibrary(layout);
}

void BlockRunner::call(Order order) {
    if (!cancellation_ || stop_ != order.stop) {
        cancellation_.reset();
        cancellation_.emplace(model_.module(), Progress{.stop = stop_ = order.stop});
    }
    BlockCall call = BlockCall::fromMessage(order.message);
    const size_t key = call.firstBlock;
    if (call.index == 0) openStages_.erase(key);
    OpenStage& stage = openStages_[key];
    if (call.index != stage.calls.size()) throw Error("An earlier chunk of the prompt has failed.");
    if (!stage.run) {
        const auto callLeg = [this, &stage](size_t chunk, BlockRun part, bool isLastLeg) {
            at::Tensor hidden = runLeg(stage.calls[chunk], std::move(part));
            if (isLastLeg) answer(stage.orders[chunk], std::exchange(hidden, {}));
            return hidden;
        };
        stage.run.emplace(model_.sessionPlan().route, key, call.endBlock, call.count, &model_.dispatcher(),
                          callLeg);
    }
    at::Tensor hidden = std::exchange(call.hidden, {});
    order.message.tensors.clear();
    stage.orders.push_back(std::move(order));
    stage.calls.push_back(std::move(call));
    try {
        const c10::InferenceMode inference;
        const LibTorchThreads threads(/*limits=*/model_.module().checksGuesses());
        const UseOfWeights use(&model_.dispatcher(), stage.calls.back().use);
        stage.run->take(std::move(hidden));
    } catch (...) {
        openStages_.clear();
        throw;
    }
    if (stage.run->isOver()) openStages_.erase(key);
}

LayerStates& BlockRunner::statesFor(const BlockCall& call) {
    const Pass& pass = call.chunk.pass;
    if (pass.past > 0 && !sessions_.contains(call.session))
        throw Error("The cache of the earlier tokens has been lost. Run it again.");
    LayerStates& states =
        sessions_.try_emplace(call.session, call.capacity, call.chunkTokens, &model_.sessionPlan().caches)
            .first->second;
    states.setMark(call.mark);
    if (call.tree) {
        states.beginCheck(*call.tree, pass.past);
    } else {
        if (call.isGuessing) states.beginGuessing();
        states.begin(pass, call.length);
    }
    return states;
}

at::Tensor BlockRunner::runLeg(const BlockCall& call, BlockRun part) {
    LayerStates& states = statesFor(call);
    const JsonView wishes(call.wishes, "An order");
    std::optional<SingleSteps> singleSteps;
    if (call.tree) singleSteps.emplace();
    std::optional<ShapeRecorder> shapes;
    if (const JsonView ofPrompt = wishes["shapes_of_prompt"])
        shapes.emplace(model_.modules(), ofPrompt.flag() ? Phase::Prompt : Phase::Generation);
    std::optional<FiniteCheck> finite;
    if (wishes["non_finite"]) finite.emplace(model_.module());
    if (profiler_) profiler_->beginStep(wishes["round"].integerOr(0), wishes["step"].integerOr(0), states);

    const int64_t bytesBefore = model_.dispatcher().diskBytesRead();
    at::Tensor hidden = model_.module().call(argumentsFor(call.chunk, states, &part)).tensor();
    diskBytes_ += model_.dispatcher().diskBytesRead() - bytesBefore;

    if (profiler_) {
        profiler_->endStep();
        profiler_->finish();
    }
    if (const auto path = finite ? finite->takeFirst() : std::nullopt) findings_.emplace("non_finite", *path);
    for (const CallShapes& shape : shapes ? shapes->shapes() : std::vector<CallShapes>()) {
        // The modules above the blocks get other arguments here than the model does.
        if (shape.module > model_.outline().blockList())
            findings_["shapes"].push_back(protocol::toTable(std::vector{shape}).front());
    }
    return hidden;
}

void BlockRunner::answer(const Order& order, at::Tensor hidden) {
    Json header = std::exchange(findings_, Json::object());
    header["disk_bytes"] = std::exchange(diskBytes_, 0);
    if (profiler_) {
        const TracePiece trace = std::exchange(trace_, {});
        header["records"] = protocol::toTable(std::exchange(records_, {}));
        header["spans"] = protocol::toTable(trace.spans);
        header["memory"] = protocol::toTable(trace.memory);
        header["arrived"] = profiler_->secondsIntoRun(order.arrived);
        header["left"] = profiler_->secondsIntoRun(std::chrono::steady_clock::now());
    }
    reply_(order.id(), {std::move(header), {std::move(hidden)}});
}

void BlockRunner::keep(const JsonView& order) {
    // A session that fails halfway through this is lost, rather than wrong.
    auto session = sessions_.extract(order["session"].integer());
    if (!session) return;
    const c10::InferenceMode inference;
    session.mapped().keepGuesses(static_cast<int>(order["node"].integer(TokenTree::noNode, INT32_MAX)));
    sessions_.insert(std::move(session));
}

bool BlockRunner::canRewind(const JsonView& order) const {
    const auto session = sessions_.find(order["session"].integer());
    return session != sessions_.end() && session->second.canRewindTo(order["tokens"].integer());
}

void BlockRunner::drop(const JsonView& order) {
    sessions_.erase(order["session"].integer());
}

void BlockRunner::measure(const Order& order) {
    ProfileListeners listeners;
    if (order.message.view()["records"].flag())
        listeners.records = [this](const std::vector<CallRecord>& more) {
            records_.insert(records_.end(), more.begin(), more.end());
        };
    if (order.message.view()["trace"].flag())
        listeners.trace = [this](const TracePiece& more) {
            trace_.spans.insert(trace_.spans.end(), more.spans.begin(), more.spans.end());
            trace_.memory.insert(trace_.memory.end(), more.memory.begin(), more.memory.end());
        };
    profiler_.reset();
    profiler_.emplace(model_.modules(), ownLayout(), std::move(listeners), order.stop);
    routing_ = RoutingTally(model_.module());
}

Json BlockRunner::tally() {
    Json tally = Json::object();
    if (profiler_) tally["peak_bytes"] = bytesByLaneToJson(profiler_->peakBytes());
    routing_.soFar().addTo(tally);
    return tally;
}

void BlockRunner::rest() {
    openStages_.clear();
    profiler_.reset();
    cancellation_.reset();
    records_.clear();
    trace_ = {};
    findings_ = Json::object();
    diskBytes_ = 0;
    model_.dispatcher().settle();
}

}  // namespace layerlane
