#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/inputs/text/tokenizer.h"

namespace layerlane {

namespace jinja {
class Template;
}

struct ChatMessage {
    /// "system", "user" or "assistant".
    std::string role;
    std::string content;
};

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

    std::string render(const std::vector<ChatMessage>& messages, const ChatOptions& options = {}) const;
    std::vector<int64_t> encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                                const ChatOptions& options = {}) const;

private:
    ChatFormat(std::string_view source, std::string origin, TokenizerFiles& files);

    std::shared_ptr<const jinja::Template> template_;
    std::map<std::string, std::string> tokensByRole_;
};

/// A user's one message, in the format of the model in `folder`. Throws InputError if it has none.
std::vector<int64_t> encodeAsChat(const std::filesystem::path& folder, const Tokenizer& tokenizer,
                                  const std::string& prompt);

}  // namespace layerlane
