#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/generation/reply/turn.h"

namespace layerlane {

/// Reads a reply in gpt-oss's format, harmony. That is a series of messages, each with a header that names
/// its channel, and for a call its recipient: <|channel|>final<|message|>Hello<|end|>.
class HarmonyReader {
public:
    /// The special tokens within a reply, and those that end one.
    static constexpr auto markers = std::to_array<std::string_view>(
        {"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>"});
    static constexpr auto endings = std::to_array<std::string_view>({"<|return|>", "<|call|>"});

    /// Whether a prompt ends where such a reply starts.
    static bool isAskedForBy(std::string_view prompt) { return prompt.ends_with("<|start|>assistant"); }

    /// None of `parts` may be empty.
    HarmonyReader(bool mayCall, ReplyParts parts) : mayCall_(mayCall), parts_(std::move(parts)) {}

    /// Takes from `waiting` all whose meaning is known. `isWhole` says that no more text will follow.
    void read(std::string& waiting, bool isWhole);

private:
    enum class Place : uint8_t { Header, Reasoning, Content, Call };

    /// Both return whether they reached their part's end.
    bool readHeader(std::string& waiting, bool isWhole);
    bool readBody(std::string& waiting, bool isWhole);
    void finishCall(std::string_view arguments);
    void passOn(std::string_view text);

    bool mayCall_;
    ReplyParts parts_;
    Place place_ = Place::Header;
    std::string recipient_;
    /// Whether there has been any text in this message, in the reasoning, and in the content.
    bool messageHasText_ = false;
    bool hasReasoned_ = false;
    bool hasSpoken_ = false;
};

/// gpt-oss's template refuses a call that has both reasoning and words before it, though the model writes
/// such calls. This moves those words to the reasoning, where the template would put them too.
void moveWordsBeforeCallsToReasoning(std::vector<ChatMessage>& messages);

}  // namespace layerlane
