// Builds a Tokenizer from a GGUF's metadata, so that it gives the ids that llama.cpp gives.

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/text/gguf_special_tokens.h"
#include "core/inputs/text/gguf_text_rules.h"
#include "core/inputs/text/scored_pairs.h"
#include "core/inputs/text/tokenizer.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

constexpr std::string_view ggufSpaceMark = "▁";

std::string withEachReplaced(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

void requireUsableLists(const GgufVocabulary& vocabulary) {
    // Real vocabularies have a few hundred thousand tokens, and up to twice as many merges.
    constexpr int64_t mostEntries = 1 << 21;
    if (vocabulary.tokens.count == 0) {
        throw InputError(concat(vocabulary.source,
                                " has no 'tokenizer.ggml.tokens', so text cannot be turned ",
                                "into tokens. Give token ids (--input-ids)."));
    }
    if (std::max(vocabulary.tokens.count, vocabulary.merges.count) > mostEntries) {
        throw InputError(concat(vocabulary.source, " has more than ", mostEntries,
                                " tokens or merges, so it is damaged. Download it again."));
    }
    if (vocabulary.types.count != 0 && vocabulary.types.count != vocabulary.tokens.count) {
        throw InputError(concat(vocabulary.source,
                                ": 'tokenizer.ggml.token_type' must have a number for each ",
                                "token. Download the file again."));
    }
}

/// By id.
std::vector<GgufTokenType> ggufTokenTypes(const GgufVocabulary& vocabulary,
                                          const GgufSpecialTokens& special) {
    std::vector<GgufTokenType> types;
    vocabulary.types.forEach([&](double type) {
        const bool isKnown = type >= 0 && type <= static_cast<int>(GgufTokenType::Byte);
        types.push_back(isKnown ? static_cast<GgufTokenType>(static_cast<int>(type))
                                : GgufTokenType::Undefined);
    });
    types.resize(static_cast<size_t>(vocabulary.tokens.count), GgufTokenType::Normal);
    for (const auto& [id, type] : special.correctedTypes) types[static_cast<size_t>(id)] = type;
    return types;
}

/// What a token adds to decoded text. It may be a part of a character.
std::string bytesOfGgufToken(std::string_view text, GgufTokenType type, const GgufTextRules& rules) {
    switch (type) {
    case GgufTokenType::Normal:
        return rules.kind == GgufTextRules::Kind::BytePairs ? unspellBytes(text)
                                                            : withEachReplaced(text, ggufSpaceMark, " ");
    case GgufTokenType::Byte:
        if (const auto byte = fallbackByte(text)) return {*byte};
        break;
    case GgufTokenType::Undefined:
    case GgufTokenType::Unused:
        return "";
    case GgufTokenType::Unknown:
    case GgufTokenType::Control:
    case GgufTokenType::UserDefined:
        break;
    }
    return std::string(text);
}

Normalizer ggufNormalizer(const GgufTextRules& rules) {
    if (rules.kind == GgufTextRules::Kind::BytePairs) return [](std::string&) {};
    return [prefix = rules.addsSpace ? " " : ""](std::string& text) {
        text = withEachReplaced(prefix + text, " ", ggufSpaceMark);
    };
}

PreTokenizer ggufPreTokenizer(const GgufTextRules& rules) {
    Json steps = Json::array();
    for (const std::string& regex : rules.splits)
        steps.push_back({{"type", "Split"}, {"pattern", {{"Regex", regex}}}, {"behavior", "Isolated"}});
    if (rules.kind == GgufTextRules::Kind::BytePairs)
        steps.push_back({{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", false}});
    const Json sequence{{"type", "Sequence"}, {"pretokenizers", steps}};
    return makePreTokenizer(JsonView(sequence, "The rules for splitting text"));
}

PostProcessor ggufFraming(const GgufVocabulary& vocabulary, const GgufTextRules& rules,
                          const GgufSpecialTokens& special) {
    const auto tokensIf = [&](bool isAdded, const std::string& role) -> std::vector<int64_t> {
        if (!isAdded) return {};
        if (const auto id = special.idOfRole(role)) return {*id};
        vocabulary[concat("tokenizer.ggml.", role, "_id")].expect(
            "the id of a token, since one is to be added");
    };
    return framing(tokensIf(rules.addsBos, "bos_token"), tokensIf(rules.addsEos, "eos_token"));
}

TokenDecoder ggufDecoder(const GgufTextRules& rules) {
    return [addedSpace = rules.addsSpace](std::vector<std::string>& tokens) {
        const std::string bytes = join(tokens, "");
        tokens = {repairUtf8(std::string_view(bytes).substr(addedSpace && bytes.starts_with(' ') ? 1 : 0))};
    };
}

/// Phi-3's chat tokens take the white space that follows them. Only the model's name tells of that.
void stripAsPhi3Does(const GgufVocabulary& vocabulary, std::vector<AddedTokens::Token>& tokens) {
    const std::string name = lowered(vocabulary["general.name"].textOr(""));
    if (name.find("phi-3") == std::string::npos && name.find("phi3") == std::string::npos) return;
    for (AddedTokens::Token& token : tokens) {
        token.stripRight =
            token.content != "<unk>" && token.content != "<s>" && token.content != "<|endoftext|>";
        token.stripsOnlyAscii = true;
    }
}

}  // namespace

Tokenizer Tokenizer::fromGguf(const GgufVocabulary& vocabulary) {
    requireUsableLists(vocabulary);
    const GgufTextRules rules = GgufTextRules::of(vocabulary);
    const GgufSpecialTokens special(vocabulary);
    const std::vector<GgufTokenType> types = ggufTokenTypes(vocabulary, special);

    Tokenizer tokenizer;
    tokenizer.normalizer_ = ggufNormalizer(rules);
    tokenizer.preTokenizer_ = ggufPreTokenizer(rules);
    tokenizer.postProcessor_ = ggufFraming(vocabulary, rules, special);
    tokenizer.decoder_ = ggufDecoder(rules);
    tokenizer.tokensByRole_ = special.textsByRole();
    if (rules.kind == GgufTextRules::Kind::ScoredPairs) {
        tokenizer.model_ = std::make_shared<ScoredPairs>(vocabulary, special.idOfRole("unk_token"));
    } else {
        tokenizer.model_ = std::make_shared<BytePairEncoding>(vocabulary, rules.wholeWords);
    }

    std::vector<AddedTokens::Token> matchedWhole;
    tokenizer.tokensById_.reserve(types.size());
    vocabulary.tokens.forEach([&](std::string_view text) {
        const int64_t id = std::ssize(tokenizer.tokensById_);
        const GgufTokenType type = types.at(static_cast<size_t>(id));
        tokenizer.tokensById_[id] = bytesOfGgufToken(text, type, rules);
        const bool isSpecial = type == GgufTokenType::Control || type == GgufTokenType::Unknown;
        if (isSpecial) tokenizer.specialIds_.insert(id);
        // Matching a part of a character would leave text that is not UTF-8.
        if ((isSpecial || type == GgufTokenType::UserDefined) && isValidUtf8(text))
            matchedWhole.push_back({.content = std::string(text), .id = id});
    });
    stripAsPhi3Does(vocabulary, matchedWhole);
    // In this order, each is added at the end of its list.
    std::ranges::sort(matchedWhole, std::greater(),
                      [](const AddedTokens::Token& token) { return token.content.size(); });
    for (AddedTokens::Token& token : matchedWhole) tokenizer.rawTokens_.add(std::move(token));
    return tokenizer;
}

}  // namespace layerlane
