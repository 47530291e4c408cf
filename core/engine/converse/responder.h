#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/engine/run/run_model.h"
#include "core/generation/own_sampling.h"
#include "core/generation/reply/turn.h"
#include "core/inputs/chat/chat_format.h"

namespace layerlane {

/// Each may be empty.
struct ReplyListeners {
    /// Each new piece of the answer, and of the reasoning before it.
    std::function<void(const std::string&)> content;
    std::function<void(const std::string&)> reasoning;
    /// All but `text` and `token` are called.
    RunListeners run;
    /// Each call of a tool, once it is whole.
    std::function<void(const ToolCall&)> toolCall;
};

/// Answers the turns of a conversation. The open model keeps the cache from one turn to the next, whichever
/// Responder answers, so a turn reads only what is new.
class Responder {
public:
    /// A turn that has been found to suit the model.
    struct Prepared {
        Turn turn;
        /// What the chat template made of it; empty for a plain prompt.
        std::string text;
        std::vector<int64_t> tokens;
        std::vector<int64_t> endTokens;
        RunInputs inputs;
    };

    /// `workload` gives the context, the chunk and the speed-ups. The model must be placed for
    /// shapeFor(workload) before it answers. Throws InputError unless the model continues text and has a
    /// tokenizer.
    Responder(OpenModel& model, const Workload& workload);

    /// The run that a plan must fit, to hold a conversation that fills the workload's context.
    static RunShape shapeFor(const Workload& workload);

    /// The most tokens that a prompt and its answer may have together.
    int64_t context() const { return context_; }
    /// The model's own settings, but for those that are chosen.
    Sampling sampling(const SamplingChoices& choices = {}) const { return ownSampling_.with(choices); }
    /// Throws InputError if the model has no chat template, or one that cannot be read.
    const ChatFormat& chatFormat();

    /// Throws InputError if the model has no chat template, or the turn does not fit the context; and
    /// Cancelled if `progress` stops it.
    Reply answer(const Turn& turn, const ReplyListeners& listeners = {}, const Progress& progress = {});

    /// The two halves of answer(). Whatever is wrong with a turn is found by the first, which runs nothing.
    Prepared prepare(Turn turn);
    Reply answerPrepared(const Prepared& prepared, const ReplyListeners& listeners = {},
                         const Progress& progress = {});

private:
    void encode(Prepared& prepared);
    void refuseIfFarTooLong(const std::string& text);
    RunInputs inputsFor(const Turn& turn, const std::vector<int64_t>& prompt);

    OpenModel& model_;
    int64_t context_;
    int64_t chunkTokens_;
    Speedups speedups_;
    OwnSampling ownSampling_;
    /// Both are read when they are first needed.
    std::optional<ChatFormat> format_;
    std::vector<int64_t> endOfTurnTokens_;
};

}  // namespace layerlane
