#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/base/chat_message.h"
#include "core/base/json.h"

// The forms in which models call tools. docs/endpoint.md has an example of each.
namespace layerlane {

/// What a call may start with, anywhere in an answer. At an answer's start, it may also be bare JSON.
inline constexpr std::array<std::string_view, 4> callOpeners{"<tool_call>", "[TOOL_CALLS]", "<|python_tag|>",
                                                             "<function="};
/// The other parts of calls that a vocabulary may have as special tokens.
inline constexpr std::array<std::string_view, 3> callSeparators{"</tool_call>", "[CALL_ID]", "[ARGS]"};

struct CallReading {
    /// Whether the text ends too soon to tell.
    bool needsMore = false;
    /// Without ids. Empty if the text is not a call.
    std::vector<ToolCall> calls;
    /// How much of the text they take.
    size_t bytes = 0;
};

/// Reads the call, or the list of calls, that `text` starts with. `tools` are those on offer, in OpenAI's
/// form. `isWhole` says that no more text will follow.
CallReading readToolCalls(std::string_view text, const Json& tools, bool isWhole);

/// So many random letters and digits.
std::string randomIdentifier(size_t length);

}  // namespace layerlane
