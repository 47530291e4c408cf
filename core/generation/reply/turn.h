#pragma once

#include <functional>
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
    /// How hard to think, such as "low"; empty if that is left to the model. Its template must have a place
    /// for it.
    std::string reasoningEffort;

    /// In place of `messages`: text or token ids to continue as they are, without the chat template.
    std::optional<std::variant<std::string, std::vector<int64_t>>> plainPrompt;

    /// Turns the model's reasoning on or off, under both names that templates have for that.
    void setThinking(bool thinks) {
        for (const char* name : {"enable_thinking", "thinking"}) templateVariables[name] = thinks;
    }
};

struct Reply {
    ChatMessage message;
    /// It says why the answer ended, and how much of the prompt was cached.
    RunResult run;
    /// All that were generated, the one that ended the turn included.
    std::vector<int64_t> tokens;
};

/// Who is told of the parts of a reply as they come. Each may be empty.
struct ReplyParts {
    /// Each new piece of the answer, and of the reasoning before it.
    std::function<void(const std::string&)> content;
    std::function<void(const std::string&)> reasoning;
    /// Each call, once it is whole.
    std::function<void(const ToolCall&)> toolCall;
};

/// A prompt leaves no room in the context for an answer.
class ContextFull : public InputError {
public:
    using InputError::InputError;
};

}  // namespace layerlane
