#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/inputs/text/token_model.h"
#include "core/inputs/text/tokenizer_class.h"

namespace layerlane {

/// Gathers the added tokens, which are spread over tokenizer.json, the config and two older files.
class AddedTokenList {
public:
    /// The model holds the vocabulary that they are added to, and must outlive the list.
    AddedTokenList(TokenizerFiles& files, TokenizerClass kind, const TokenModel& model);

    /// As tokenizer.json lists them.
    Json entries() const;
    /// A post-processor that puts the tokens with these roles around the text. Either role may be empty.
    Json framing(const std::string& first, const std::string& last) const;

private:
    void readSpecialTokens(TokenizerFiles& files);
    void readNumberedTokens(TokenizerFiles& files);
    /// Frees the ids that the config gives to other tokens than tokenizer.json does.
    void dropRenamedTokens(const JsonView& numbered);
    /// A token keeps any id that it has. Otherwise it takes `wanted` if that is free, or else the next.
    void put(const JsonView& token, std::optional<int64_t> wanted);
    void putAt(int64_t id, const std::string& content, Json entry);

    const TokenModel& model_;
    TokenizerClass kind_;
    std::map<int64_t, Json> entries_;
    std::map<std::string, int64_t> ids_;
    std::map<std::string, std::string> roles_;
    /// Those with a role, and the others that the files call special.
    std::vector<Json> specialTokens_;
    std::set<std::string> specialContents_;
};

}  // namespace layerlane
