#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/base/platform/file.h"

namespace layerlane {

/// What a model without a tokenizer.json keeps its vocabulary in.
inline constexpr std::array vocabularyFileNames{"vocab.txt", "vocab.json", "merges.txt", "tiktoken.model",
                                                "tekken.json"};
/// What names the special and added tokens, and holds the chat template.
inline constexpr std::array tokenizerSettingsFileNames{"tokenizer_config.json", "special_tokens_map.json",
                                                       "added_tokens.json", "chat_template.jinja",
                                                       "chat_template.json"};

/// The files that describe a model's tokenizer and chat format. Only those that are needed are opened.
class TokenizerFiles {
public:
    /// Gives null if there is no such file.
    using Opener = std::function<std::shared_ptr<const InputFile>(const std::string& name)>;

    explicit TokenizerFiles(const std::filesystem::path& folder);
    /// For files that have to be fetched first, or are in memory. `folder` names them in messages.
    TokenizerFiles(std::filesystem::path folder, Opener open)
        : folder_(std::move(folder)), open_(std::move(open)) {}

    std::filesystem::path pathOf(const std::string& name) const { return folder_ / name; }
    /// Valid UTF-8, or nothing if the file is absent.
    std::optional<std::string> text(const std::string& name) const;
    /// Null if the file is absent. The view lasts as long as this object.
    JsonView json(const std::string& name);

    JsonView config() { return json("tokenizer_config.json"); }
    /// The setting that names special tokens, such as "bos_token". It may be absent.
    JsonView specialToken(const std::string& role);
    /// The settings that may each name one special token.
    std::vector<std::string> specialTokenRoles();
    /// The tokens that those settings name. One that is set to null is empty.
    std::map<std::string, std::string> specialTokensByRole();

private:
    /// Null if the config makes it obsolete.
    JsonView specialTokenMap();

    std::filesystem::path folder_;
    Opener open_;
    std::map<std::string, Json> documents_;
};

/// A token is written as text, or as an object that also says how to match it.
std::string contentOfToken(const JsonView& token);

}  // namespace layerlane
