#pragma once

#include <string>
#include <vector>

namespace layerlane {

/// A model's request that a function be called.
struct ToolCall {
    std::string id;
    std::string name;
    /// A JSON object, as text.
    std::string arguments;

    bool operator==(const ToolCall&) const = default;
};

/// One message of a conversation.
struct ChatMessage {
    /// "system", "user", "assistant" or "tool".
    std::string role;
    std::string content;
    /// What an assistant thought before it answered.
    std::string reasoning;
    std::vector<ToolCall> toolCalls;
    /// In a tool's message, the id of the call that it answers.
    std::string toolCallId;

    bool operator==(const ChatMessage&) const = default;
};

}  // namespace layerlane
