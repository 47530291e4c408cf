#include "core/inputs/text/added_tokens.h"

#include <algorithm>

#include "core/base/pattern.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

bool isStrippedBy(const AddedTokens::Token& token, std::string_view character) {
    return isWhiteSpace(codePointOf(character)) && (!token.stripsOnlyAscii || character.size() == 1);
}

bool isWordCharacter(std::string_view character) {
    static const Pattern word(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
    return word.foundIn(character);
}

}  // namespace

void AddedTokens::add(Token token) {
    if (token.content.empty()) return;
    std::vector<Token>& bucket = tokens_[static_cast<unsigned char>(token.content.front())];
    const auto shorter = std::ranges::upper_bound(bucket, token.content.size(), std::greater(),
                                                  [](const Token& other) { return other.content.size(); });
    bucket.insert(shorter, std::move(token));
}

const AddedTokens::Token* AddedTokens::longestAt(std::string_view text) const {
    for (const Token& token : tokens_[static_cast<unsigned char>(text.front())]) {
        if (text.starts_with(token.content)) return &token;
    }
    return nullptr;
}

void AddedTokens::extract(const TextPiece& piece, std::vector<int64_t>& ids,
                          const std::function<void(TextPiece)>& rest) const {
    const std::string_view text = piece.text;
    size_t done = 0;
    const auto passOn = [&](std::string_view between) {
        if (!between.empty()) rest({std::string(between), piece.first && done == 0});
    };
    for (size_t at = 0; at < text.size();) {
        const Token* token = longestAt(text.substr(at));
        if (token == nullptr) {
            ++at;
            continue;
        }
        const size_t start = at;
        at += token->content.size();
        if (token->singleWord && (isWordCharacter(lastCharacter(text.substr(0, start))) ||
                                  isWordCharacter(firstCharacter(text.substr(at))))) {
            continue;
        }
        std::string_view before = text.substr(done, start - done);
        while (token->stripLeft && isStrippedBy(*token, lastCharacter(before))) {
            before.remove_suffix(lastCharacter(before).size());
        }
        passOn(before);
        ids.push_back(token->id);
        while (token->stripRight && isStrippedBy(*token, firstCharacter(text.substr(at)))) {
            at += firstCharacter(text.substr(at)).size();
        }
        done = at;
    }
    passOn(text.substr(done));
}

}  // namespace layerlane
