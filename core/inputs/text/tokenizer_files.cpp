#include "core/inputs/text/tokenizer_files.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"
#include "core/base/strings.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {

TokenizerFiles::TokenizerFiles(const std::filesystem::path& folder)
    : TokenizerFiles(folder, [folder](const std::string& name) {
          return isFile(folder / name) ? std::make_shared<const InputFile>(folder / name) : nullptr;
      }) {}

std::optional<std::string> TokenizerFiles::text(const std::string& name) const {
    const auto file = open_(name);
    if (!file) return std::nullopt;
    std::string content = readTextFile(*file);
    refuseStandIn(content, pathOf(name));
    if (!isValidUtf8(content))
        throw InputError(concat(utf8(pathOf(name)), " is not valid UTF-8. Download the file again."));
    return content;
}

JsonView TokenizerFiles::json(const std::string& name) {
    if (!documents_.contains(name)) {
        const auto file = open_(name);
        documents_[name] = file ? readJsonFile(*file, DuplicateKeys::LastWins) : Json();
    }
    return {documents_[name], utf8(pathOf(name))};
}

JsonView TokenizerFiles::specialTokenMap() {
    static const Json none;
    return config()["added_tokens_decoder"] ? JsonView(none, "") : json("special_tokens_map.json");
}

JsonView TokenizerFiles::specialToken(const std::string& role) {
    const JsonView mapped = specialTokenMap()[role];
    return mapped.exists() ? mapped : config()[role];
}

std::vector<std::string> TokenizerFiles::specialTokenRoles() {
    // Tokens that the vocabulary lacks are numbered in this order.
    std::vector<std::string> roles{"bos_token", "eos_token", "unk_token", "sep_token",
                                   "pad_token", "cls_token", "mask_token"};
    constexpr size_t mostRoles = 256;
    for (const JsonView& setting : config().members()) {
        if (!setting.key().ends_with("_token") || !setting.json().is_string()) continue;
        if (std::ranges::find(roles, setting.key()) == roles.end()) roles.push_back(setting.key());
        if (roles.size() > mostRoles)
            config().fail(concat("names more than ", mostRoles, " kinds of token. Download the file again."));
    }
    return roles;
}

std::map<std::string, std::string> TokenizerFiles::specialTokensByRole() {
    std::map<std::string, std::string> tokens;
    for (const std::string& role : specialTokenRoles()) {
        if (const JsonView token = specialToken(role); token.exists())
            tokens[role] = token ? contentOfToken(token) : "";
    }
    return tokens;
}

std::string contentOfToken(const JsonView& token) {
    return token.json().is_object() ? token["content"].text() : token.text();
}

}  // namespace layerlane
