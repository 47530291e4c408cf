#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/engine/lend/order_queue.h"
#include "core/engine/measure/profiler.h"
#include "core/engine/measure/routing_tally.h"
#include "core/engine/open/open_model.h"
#include "core/engine/session/stage_run.h"

namespace layerlane {

/// Runs this computer's blocks of a placed model for the engine that leads, and keeps their states.
class BlockRunner {
public:
    using Reply = std::function<void(int64_t id, Message message)>;

    /// `model` must outlive this.
    BlockRunner(OpenModel& model, Host self, Reply reply);

    /// For a new plan. The states are kept if it has the same blocks here.
    void followPlan();

    /// Each of these carries out the order of that name. A call's reply may wait for later chunks.
    void call(Order order);
    void keep(const JsonView& order);
    bool canRewind(const JsonView& order) const;
    void drop(const JsonView& order);
    void measure(const Order& order);
    Json tally();
    void rest();

private:
    /// A stage that has yet to get some of a feed's chunks.
    struct OpenStage {
        std::vector<Order> orders;
        std::vector<BlockCall> calls;
        std::optional<StageRun> run;
    };

    Layout ownLayout() const;
    LayerStates& statesFor(const BlockCall& call);
    at::Tensor runLeg(const BlockCall& call, BlockRun part);
    void answer(const Order& order, at::Tensor hidden);

    OpenModel& model_;
    Host self_;
    Reply reply_;
    std::vector<HostStage> stages_;
    std::map<int64_t, LayerStates> sessions_;
    /// By their first blocks.
    std::map<size_t, OpenStage> openStages_;

    /// These last as long as a run.
    std::stop_token stop_;
    std::optional<Cancellation> cancellation_;
    std::optional<Profiler> profiler_;
    RoutingTally routing_;
    /// What has been measured since the last reply.
    std::vector<CallRecord> records_;
    TracePiece trace_;
    Json findings_ = Json::object();
    int64_t diskBytes_ = 0;
};

}  // namespace layerlane
