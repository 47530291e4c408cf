#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/chat_message.h"
#include "core/inputs/text/tokenizer.h"

namespace layerlane {

namespace jinja {
class Template;
}

struct ChatOptions {
    /// Whether to end with the opening of the assistant's turn.
    bool addGenerationPrompt = true;
    /// The local time that some templates write into the prompt; the present, if absent.
    std::optional<std::tm> time;
    /// The functions that the model may call, as a list of JSON schemas; null if there are none.
    Json tools;
    /// An object of further variables, such as `enable_thinking`; null if there are none.
    Json variables;
};

/// Lays a conversation out as an instruct model expects it, like transformers' apply_chat_template.
class ChatFormat {
public:
    /// From chat_template.jinja, or else tokenizer_config.json or chat_template.json. Nothing if the model
    /// has no template.
    static std::optional<ChatFormat> fromFolder(const std::filesystem::path& folder);
    static std::optional<ChatFormat> fromFiles(TokenizerFiles files);
    /// From tokenizer.chat_template. Nothing if the model has no template.
    static std::optional<ChatFormat> fromGguf(const GgufVocabulary& vocabulary);

    /// Throws InputError if the template refuses the messages, or would leave the tools out.
    std::string render(const std::vector<ChatMessage>& messages, const ChatOptions& options = {}) const;
    std::vector<int64_t> encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                                const ChatOptions& options = {}) const;
    /// The tokens of what render() gave.
    std::vector<int64_t> encodeRendered(const Tokenizer& tokenizer, const std::string& text) const;

    /// The tokenizer's end-of-sequence token, and the one that the template puts after an answer. A model's
    /// config often lists neither.
    std::vector<int64_t> endOfTurnTokens(const Tokenizer& tokenizer) const;

    /// Whether the template speaks of the variable `reasoning_effort`.
    bool takesReasoningEffort() const { return takesReasoningEffort_; }

private:
    ChatFormat(std::string_view source, std::string origin, std::map<std::string, std::string> tokensByRole);

    std::string renderBy(const jinja::Template& layout, const std::vector<ChatMessage>& messages,
                         const ChatOptions& options) const;
    /// Nothing if the template cannot do without them.
    std::optional<std::string> renderWithoutTools(const std::vector<ChatMessage>& messages,
                                                  ChatOptions options) const;
    /// What follows an assistant's words; empty if the template will not say.
    std::string textAfterAnswer() const;

    std::shared_ptr<const jinja::Template> template_;
    std::string origin_;
    bool takesReasoningEffort_;
    /// The source of the template that serves instead when there are tools. Few models have one.
    std::optional<std::string> sourceForTools_;
    std::map<std::string, std::string> tokensByRole_;
    /// The token that is put in front of a chat unless the template has written it there.
    std::optional<int64_t> firstToken_;
};

}  // namespace layerlane
