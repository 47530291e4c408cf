#pragma once

#include <stdexcept>

#include "core/generation/reply/reply_parser.h"

namespace layerlane::test {

/// The tools that the texts in fixtures/chat/replies.json call.
inline Json weatherAndClock() {
    return parseJson(R"([{"type": "function", "function": {"name": "weather", "parameters": {"properties":
            {"city": {"type": ["string", "null"]}, "days": {"type": "integer"}, "hourly": {"type": "boolean"}}}}},
        {"type": "function", "function": {"name": "clock"}}])",
                     "");
}

/// What a parser's listeners are told of a text that comes so many bytes at a time. The calls' ids, which are
/// random, are left out.
inline ChatMessage parsedInPieces(const Turn& turn, std::string_view prompt, std::string_view text,
                                  size_t bytes) {
    ChatMessage heard{"assistant"};
    ReplyParser parser(turn, prompt,
                       {[&](const std::string& piece) { heard.content += piece; },
                        [&](const std::string& piece) { heard.reasoning += piece; },
                        [&](const ToolCall& call) { heard.toolCalls.push_back(call); }});
    for (size_t at = 0; at < text.size(); at += bytes) parser.push(text.substr(at, bytes));
    parser.finish();
    if (heard != parser.message()) throw std::logic_error("The pieces do not add up to the message.");
    for (ToolCall& call : heard.toolCalls) call.id.clear();
    return heard;
}

}  // namespace layerlane::test
