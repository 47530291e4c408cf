#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/base/token_tree.h"
#include "core/dispatch/dispatcher.h"
#include "core/link/link.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/pass.h"

// What the engine that leads a run tells those on other computers. An order's header has its name under
// "order". If it has an "id", it gets one reply with the same, which has "failed" if it could not be done.
namespace layerlane {

namespace order {

/// Replies at once, so that the link can be timed.
constexpr const char* echo = "echo";
/// Opens the first of some copies of the model that it has, if any. Replies with its lanes and their rates.
constexpr const char* describe = "describe";
/// Opens one copy, and replies with the checksums of its config and of some blocks.
constexpr const char* check = "check";
/// Lists the files that are about to be sent, and the bytes that it is to have of them. Replies with those
/// that it lacks, which then come piece by piece.
constexpr const char* expect = "expect";
constexpr const char* piece = "piece";
/// A Loading. Replies with its lanes and their rates.
constexpr const char* load = "load";
/// Closes the model.
constexpr const char* close = "close";

/// A BlockCall. Replies with the hidden state, and with what was measured.
constexpr const char* call = "call";
/// For one session: ends its round of guesses; replies whether it can go back to a length; frees it.
constexpr const char* keep = "keep";
constexpr const char* canRewind = "can_rewind";
constexpr const char* drop = "drop";
/// Starts to measure a run; replies with its peaks and its routing so far; ends the run.
constexpr const char* measure = "measure";
constexpr const char* tally = "tally";
constexpr const char* rest = "rest";
/// Stops the order under way and those that wait, if they want a reply.
constexpr const char* cancel = "cancel";

}  // namespace order

/// What one computer needs to put its part of a plan in force. The fit is worked out once, by the engine that
/// leads.
struct Loading {
    /// The computer that it is for, and the whole plan.
    Host host;
    Plan plan;
    /// These three have that computer's lanes as this one's.
    MachineSettings settings;
    std::map<Lane, LaneUse> lanes;
    std::map<Lane, int64_t> expertCaches;
    PromptRoute route;
    bool isFused = false;
    bool hasExactProducts = false;

    static Loading of(Host host, const Plan& plan, const MachineSettings& settings, const Fit& fit);

    Message toMessage() const;
    static Loading fromMessage(const Message& message);
};

/// The tokens of one pass. The last two tensors may be undefined.
struct Chunk {
    Pass pass;
    at::Tensor ids;
    /// For the earlier tokens and these.
    at::Tensor padding;
    at::Tensor positions;
};

/// One chunk's trip through the blocks of a stage. It says all that the session's states need to know, so
/// another computer keeps nothing of a session but those.
struct BlockCall {
    int64_t session = 0;
    /// As in LayerStates.
    int64_t capacity = 0;
    int64_t chunkTokens = 0;
    int64_t length = 0;
    int64_t mark = 0;
    bool isGuessing = false;
    std::optional<TokenTree> tree;
    WeightUse use = WeightUse::Tokens;

    /// Which of how many chunks it is.
    size_t index = 0;
    size_t count = 1;
    Chunk chunk;
    /// What the HostObservers ask for.
    Json wishes;

    size_t firstBlock = 0;
    size_t endBlock = 0;
    at::Tensor hidden;

    Message toMessage() const;
    static BlockCall fromMessage(const Message& message);
};

}  // namespace layerlane
