#include "core/inputs/text/gguf_special_tokens.h"

#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/base/strings.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

/// Control tokens that have one purpose.
struct SpelledRole {
    /// Where a file may give the token's id. If it does, the spellings do not count.
    const char* key;
    bool stops;
    std::vector<std::string_view> spellings;
};

const std::vector<SpelledRole>& spelledRoles() {
    static const std::vector<SpelledRole> roles{
        {nullptr, true, {"</s>",          "<eos>",           "[EOS]",
                         "<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>",
                         "<|end|>",       "<|im_end|>",      "<|ifm|im_end|>",
                         "<|eot_id|>",    "<|eom_id|>",      "<|eot|>",
                         "<EOT>",         "_<EOT>",          "[EOT]",
                         "<end_of_turn>", "<turn|>",         "<end_of_utterance>",
                         "[e~[",          "<|return|>",      "<|call|>",
                         "<|calls|>",     "<|flush|>",       "<|tool_response>"}},
        {"eot", true, {}},
        {"eom", true, {}},
        // The rest are for filling in the middle of code.
        {"fim_pad", true, {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}},
        {"fim_rep", true, {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"}},
        {"fim_sep", true, {"<|file_sep|>"}},
        {"fim_pre",
         false,
         {"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>", "▁<PRE>",
          "<|code_prefix|>", "<|prefix|>"}},
        {"fim_suf",
         false,
         {"<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<｜fim▁hole｜>", "<SUF>", "▁<SUF>",
          "<|code_suffix|>", "<|suffix|>"}},
        {"fim_mid",
         false,
         {"<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<｜fim▁end｜>", "<MID>", "▁<MID>",
          "<|code_middle|>", "<|middle|>"}},
    };
    return roles;
}

/// The id under tokenizer.ggml.NAME_token_id. Some files write "none" as an id outside the vocabulary.
std::optional<int64_t> statedTokenId(const GgufVocabulary& vocabulary, std::string_view name) {
    const int64_t id = vocabulary[concat("tokenizer.ggml.", name, "_token_id")].integerOr(-1, -1);
    if (id < 0 || (vocabulary.tokens.count > 0 && id >= vocabulary.tokens.count)) return std::nullopt;
    return id;
}

std::map<std::string, GgufSpecialTokens::Token> tokensWithRoles(const GgufVocabulary& vocabulary) {
    std::map<std::string, GgufSpecialTokens::Token> roles;
    if (vocabulary["tokenizer.ggml.model"].textOr("") == "llama" && vocabulary.tokens.count > 2)
        roles = {{"unk_token", {0, ""}}, {"bos_token", {1, ""}}, {"eos_token", {2, ""}}};
    for (const auto& [role, name] : {std::pair{"bos_token", "bos"}, std::pair{"eos_token", "eos"},
                                     std::pair{"unk_token", "unknown"}, std::pair{"pad_token", "padding"}}) {
        if (const auto id = statedTokenId(vocabulary, name)) roles[role].id = *id;
    }
    return roles;
}

using IdsBySpelling = std::unordered_map<std::string, int64_t>;

/// In some vocabularies the usual spellings mean something else.
void makeExceptions(const IdsBySpelling& ids, GgufSpecialTokens& special) {
    const auto demote = [&](const char* spelling, GgufTokenType type) {
        const auto found = ids.find(spelling);
        if (found == ids.end()) return;
        special.stops.erase(found->second);
        special.correctedTypes[found->second] = type;
    };
    // gpt-oss lays out the parts of one answer with these, so they are shown.
    for (const char* spelling : {"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>"})
        demote(spelling, GgufTokenType::UserDefined);
    if ((ids.contains("<|call|>") || ids.contains("<|calls|>")) &&
        (ids.contains("<|return|>") || ids.contains("<|flush|>")))
        demote("<|end|>", GgufTokenType::UserDefined);
    // To Gemma 4 this is an HTML tag.
    if (ids.contains("<|tool_response>")) demote("</s>", GgufTokenType::Normal);
}

}  // namespace

GgufSpecialTokens::GgufSpecialTokens(const GgufVocabulary& vocabulary) : byRole(tokensWithRoles(vocabulary)) {
    // Every spelling that counts is short and has a bracket, which leaves few tokens to keep.
    constexpr size_t longestSpelling = 32;
    IdsBySpelling ids;
    int64_t id = 0;
    vocabulary.tokens.forEach([&](std::string_view text) {
        if (text.size() <= longestSpelling && text.find_first_of("<[") != std::string_view::npos)
            ids[std::string(text)] = id;
        for (auto& [role, token] : byRole) {
            if (token.id == id) token.text = repairUtf8(text);
        }
        ++id;
    });
    if (const auto eos = idOfRole("eos_token")) stops.insert(*eos);
    for (const SpelledRole& role : spelledRoles()) {
        if (const auto stated = role.key != nullptr ? statedTokenId(vocabulary, role.key) : std::nullopt) {
            if (role.stops) stops.insert(*stated);
            continue;
        }
        for (const std::string_view spelling : role.spellings) {
            const auto found = ids.find(std::string(spelling));
            if (found == ids.end()) continue;
            correctedTypes[found->second] = GgufTokenType::Control;
            if (role.stops) stops.insert(found->second);
        }
    }
    makeExceptions(ids, *this);
}

std::optional<int64_t> GgufSpecialTokens::idOfRole(const std::string& role) const {
    const auto found = byRole.find(role);
    return found == byRole.end() ? std::nullopt : std::optional(found->second.id);
}

std::map<std::string, std::string> GgufSpecialTokens::textsByRole() const {
    std::map<std::string, std::string> texts;
    for (const auto& [role, token] : byRole) texts[role] = token.text;
    return texts;
}

}  // namespace layerlane
