#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/chat_message.h"
#include "core/engine/run/run_model.h"

namespace layerlane {

/// What a model is asked in one turn of a conversation.
struct Turn {
    /// The whole conversation so far.
    std::vector<ChatMessage> messages;
    /// Nothing for the model's own settings, with a fresh seed.
    std::optional<Sampling> sampling;
    /// Nothing for as many as the context has room for.
    std::optional<int64_t> maxNewTokens;
};

struct Reply {
    ChatMessage message;
    /// It says why the answer ended, and how much of the prompt was cached.
    RunResult run;
};

/// Each may be empty.
struct ReplyListeners {
    /// Each new piece of the answer, and of the reasoning before it.
    std::function<void(const std::string&)> content;
    std::function<void(const std::string&)> reasoning;
    /// All but `text` and `token` are called.
    RunListeners run;
};

/// Answers the turns of a conversation. The open model keeps the cache from one turn to the next, whichever
/// Responder answers, so a turn reads only what is new.
class Responder {
public:
    /// `workload` gives the context and the chunk. The model must be placed for shapeFor(workload) before it
    /// answers. Throws InputError unless the model continues text and has a tokenizer.
    Responder(OpenModel& model, const Workload& workload);

    /// The run that a plan must fit, to hold a conversation that fills the workload's context.
    static RunShape shapeFor(const Workload& workload);

    /// Throws InputError if the model has no chat template, or the turn does not fit the context; and
    /// Cancelled if `progress` stops it.
    Reply answer(const Turn& turn, const ReplyListeners& listeners = {}, const Progress& progress = {});
};

}  // namespace layerlane
