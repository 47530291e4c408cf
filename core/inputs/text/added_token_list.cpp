#include "core/inputs/text/added_token_list.h"

#include <algorithm>

#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

int64_t idOfNumberedToken(const JsonView& token) {
    const int64_t id = parseInteger(token.key()).value_or(-1);
    if (id < 0 || id > TokenModel::largestId) token.fail("is not a token id. Download the file again.");
    return id;
}

}  // namespace

AddedTokenList::AddedTokenList(TokenizerFiles& files, TokenizerClass kind, const TokenModel& model)
    : model_(model), kind_(kind) {
    readSpecialTokens(files);
    for (const JsonView& token : files.json("tokenizer.json")["added_tokens"].elements())
        putAt(token["id"].integer(0, TokenModel::largestId), token["content"].text(), token.json());
    readNumberedTokens(files);
    for (const Json& described : specialTokens_) {
        const JsonView token(described, utf8(files.pathOf("")));
        if (!ids_.contains(contentOfToken(token))) put(token, std::nullopt);
    }
    // A class of its own adds every token anew, and makes those with a role special.
    for (const auto& [role, content] : roles_) {
        if (kind_ != TokenizerClass::AsWritten) entries_.at(ids_.at(content))["special"] = true;
    }
}

Json AddedTokenList::entries() const {
    Json list = Json::array();
    for (const auto& [id, entry] : entries_) list.push_back(entry);
    return list;
}

Json AddedTokenList::framing(const std::string& first, const std::string& last) const {
    Json section{{"type", "TemplateProcessing"}, {"single", Json::array()}};
    const auto append = [&](const std::string& role) {
        if (!roles_.contains(role)) return;
        section["single"].push_back({{"SpecialToken", {{"id", role}}}});
        section["special_tokens"][role]["ids"] = Json::array({ids_.at(roles_.at(role))});
    };
    append(first);
    section["single"].push_back({{"Sequence", {{"id", "A"}}}});
    append(last);
    return section;
}

void AddedTokenList::readSpecialTokens(TokenizerFiles& files) {
    const auto keep = [&](const JsonView& token) {
        if (contentOfToken(token).empty()) return false;
        specialContents_.insert(contentOfToken(token));
        specialTokens_.push_back(token.json());
        return true;
    };
    const auto defaults = defaultSpecialTokens(kind_);
    for (const std::string& role : files.specialTokenRoles()) {
        const Json fallback = defaults.contains(role) ? Json(defaults.at(role)) : Json();
        const JsonView setting = files.specialToken(role);
        if (const JsonView token = setting.exists() ? setting : JsonView(fallback, ""); token && keep(token))
            roles_[role] = contentOfToken(token);
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
        const JsonView list = files.specialToken(key);
        for (const JsonView& token : list.json().is_object() ? list.members() : list.elements()) keep(token);
    }
}

void AddedTokenList::readNumberedTokens(TokenizerFiles& files) {
    std::multimap<int64_t, JsonView> inOrder;
    if (const JsonView numbered = files.config()["added_tokens_decoder"]) {
        if (kind_ != TokenizerClass::AsWritten) dropRenamedTokens(numbered);
        for (const JsonView& token : numbered.members()) inOrder.emplace(idOfNumberedToken(token), token);
        for (const auto& [id, token] : inOrder) put(token, id);
        return;
    }
    for (const JsonView& entry : files.json("added_tokens.json").members())
        inOrder.emplace(entry.integer(0, TokenModel::largestId), entry);
    for (const auto& [id, entry] : inOrder) {
        const Json content = entry.key();
        if (!entries_.contains(id) && !ids_.contains(entry.key())) put(JsonView(content, ""), id);
    }
}

void AddedTokenList::dropRenamedTokens(const JsonView& numbered) {
    for (const JsonView& token : numbered.members()) {
        const auto held = entries_.find(idOfNumberedToken(token));
        if (held == entries_.end() || held->second.at("content") == contentOfToken(token)) continue;
        entries_.erase(held);
    }
    std::erase_if(ids_, [&](const auto& token) { return !entries_.contains(token.second); });
}

void AddedTokenList::put(const JsonView& token, std::optional<int64_t> wanted) {
    const std::string content = contentOfToken(token);
    Json entry = token.json().is_object() ? token.json() : Json{{"content", content}};
    // Only added_tokens_decoder says of each of its tokens whether it is special.
    const bool saysItself = wanted && token.json().is_object();
    if (!saysItself && specialContents_.contains(content)) entry["special"] = true;
    std::optional<int64_t> id = ids_.contains(content) ? ids_.at(content) : model_.find(content);
    if (!id && wanted && *wanted >= model_.idCount() && !entries_.contains(*wanted)) id = wanted;
    const int64_t next = std::max(model_.idCount(), entries_.empty() ? 0 : entries_.rbegin()->first + 1);
    putAt(id.value_or(next), content, std::move(entry));
}

void AddedTokenList::putAt(int64_t id, const std::string& content, Json entry) {
    entry["id"] = id;
    ids_[content] = id;
    entries_[id] = std::move(entry);
}

}  // namespace layerlane
