#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/chat_message.h"
#include "core/base/error.h"
#include "core/generation/penalties.h"
#include "core/report/profile/run_result.h"

namespace layerlane {

/// What a model is asked in one turn of a conversation.
struct Turn {
    /// The whole conversation so far.
    std::vector<ChatMessage> messages;
    /// Nothing for the model's own settings, with a fresh seed.
    std::optional<Sampling> sampling;
    /// Nothing for as many as the context has room for, which also bounds a number that is given.
    std::optional<int64_t> maxNewTokens;
    /// The answer ends before the first of these. They do not apply to reasoning or to calls.
    std::vector<std::string> stopStrings;
    Penalties penalties;

    /// The functions that the model may call, as a list in OpenAI's form; null if there are none.
    Json tools;
    bool endsAtFirstCall = false;
    /// More variables for the chat template, such as `enable_thinking`; null if there are none.
    Json templateVariables;

    /// In place of `messages`: text or token ids to continue as they are, without the chat template.
    std::optional<std::variant<std::string, std::vector<int64_t>>> plainPrompt;
};

struct Reply {
    ChatMessage message;
    /// It says why the answer ended, and how much of the prompt was cached.
    RunResult run;
    /// All that were generated, the one that ended the turn included.
    std::vector<int64_t> tokens;
    /// Whether it was cut short because the context had no more room.
    bool filledContext = false;

    /// One sentence on why it ended.
    std::string describeEnd() const;
    /// Its tokens and their times, in a line.
    std::string describeFigures() const;
};

/// A prompt leaves no room in the context for an answer.
class ContextFull : public InputError {
public:
    using InputError::InputError;
};

}  // namespace layerlane
