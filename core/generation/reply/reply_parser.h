#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/generation/reply/harmony.h"
#include "core/generation/reply/stop_filter.h"
#include "core/generation/reply/turn.h"

namespace layerlane {

/// Parts what a model writes into reasoning, content and calls, as it comes. The result does not depend on
/// how the text is cut into pieces.
class ReplyParser {
public:
    /// The turn must outlive it. `prompt` is the text that the chat template made of it, whose end may have
    /// opened the reasoning.
    ReplyParser(const Turn& turn, std::string_view prompt, ReplyParts listeners = {});
    ReplyParser(const ReplyParser&) = delete;
    ReplyParser& operator=(const ReplyParser&) = delete;

    /// The words that it looks for. It must be given them even where they are special tokens.
    std::vector<std::string_view> markers() const;
    /// The tokens that end the answer where a vocabulary has them, besides the model's own.
    std::vector<std::string_view> endings() const;

    void push(std::string_view text);
    /// Says that there is no more, and so passes on what was held back.
    void finish();

    /// Why the text so far has ended the answer, if it has. It then ignores any more.
    std::optional<StopReason> stopReason() const;
    const ChatMessage& message() const { return message_; }

private:
    enum class Part : uint8_t { Start, Reasoning, Content };

    void advance();
    void readStart();
    void readReasoning();
    /// Whether there may be more to read in `waiting_`.
    bool readContent();
    size_t findCall() const;
    void addCalls(std::vector<ToolCall> calls);
    /// Where a HarmonyReader is to send what it finds.
    ReplyParts harmonyParts();
    /// Both take so many bytes from `waiting_`.
    void think(size_t bytes);
    void say(size_t bytes);
    void addReasoning(const std::string& text);
    void addContent(const std::string& text);

    const Turn& turn_;
    ReplyParts listeners_;
    StopFilter stops_;
    ChatMessage message_{"assistant"};
    /// Set if the prompt is in that format. It then does all the reading.
    std::optional<HarmonyReader> harmony_;
    Part part_;
    /// Text whose meaning is not yet known.
    std::string waiting_;
    bool isWhole_ = false;
    /// What closes the reasoning; empty unless that has been opened.
    std::string_view reasoningEnd_;
    /// The characters that are dropped before the next content, since they only set it apart.
    std::string_view separators_;
    /// The white space between content and a call, which is kept only if more content follows.
    std::string gap_;
    bool hasSpoken_ = false;
};

}  // namespace layerlane
