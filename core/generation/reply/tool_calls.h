#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/base/chat_message.h"
#include "core/base/json.h"

// The forms in which models call tools. docs/endpoint.md has an example of each.
namespace layerlane {

/// What a call may start with, anywhere in an answer. At an answer's start, it may also be bare JSON or a
/// bare list in Python.
inline constexpr auto callOpeners = std::to_array<std::string_view>(
    {"<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>", "<|python_start|>", "<|tool_call>",
     "<minimax:tool_call>", "<invoke name=", "<|tool_calls_section_begin|>", "<|tool_call_begin|>",
     "<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>", "<｜DSML｜"});
/// The other parts of calls that a vocabulary may have as special tokens.
inline constexpr auto callSeparators = std::to_array<std::string_view>(
    {"</tool_call>", "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", "[CALL_ID]", "[ARGS]",
     "<|python_end|>", "<tool_call|>", "<|\"|>", "</minimax:tool_call>", "<|tool_call_argument_begin|>",
     "<|tool_call_end|>", "<|tool_calls_section_end|>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>",
     "<｜tool▁calls▁end｜>", "｜DSML｜"});
/// The tokens after which a model waits for what its calls give. Its config may not list them as ends.
inline constexpr auto callEndings =
    std::to_array<std::string_view>({"<|eom_id|>", "<|eom|>", "<|observation|>", "<|tool_response>"});

struct CallReading {
    /// Whether the text ends too soon to tell.
    bool needsMore = false;
    /// They have ids only if the model wrote them. Empty if the text is not a call.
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
