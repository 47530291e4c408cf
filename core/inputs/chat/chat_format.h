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
};

/// Lays a conversation out as an instruct model expects it, like transformers' apply_chat_template.
class ChatFormat {
public:
    /// From chat_template.jinja, or else tokenizer_config.json. Nothing if the model has no template.
    static std::optional<ChatFormat> fromFolder(const std::filesystem::path& folder);
    static std::optional<ChatFormat> fromFiles(TokenizerFiles files);
    /// From tokenizer.chat_template. Nothing if the model has no template.
    static std::optional<ChatFormat> fromGguf(const GgufVocabulary& vocabulary);

    std::string render(const std::vector<ChatMessage>& messages, const ChatOptions& options = {}) const;
    std::vector<int64_t> encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                                const ChatOptions& options = {}) const;

private:
    ChatFormat(std::string_view source, std::string origin, std::map<std::string, std::string> tokensByRole);

    std::shared_ptr<const jinja::Template> template_;
    std::map<std::string, std::string> tokensByRole_;
    /// The token that is put in front of a chat unless the template has written it there.
    std::optional<int64_t> firstToken_;
};

}  // namespace layerlane
