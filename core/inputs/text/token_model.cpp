#include "core/inputs/text/token_model.h"

#include "core/base/strings.h"
#include "core/inputs/text/bpe.h"
#include "core/inputs/text/stages.h"
#include "core/inputs/text/unigram.h"
#include "core/inputs/text/word_piece.h"

namespace layerlane {
namespace {

/// Older files do not name the type.
const char* impliedModelType(const JsonView& section) {
    if (section["vocab"].json().is_array()) return "Unigram";
    return section["max_input_chars_per_word"] ? "WordPiece" : "BPE";
}

}  // namespace

std::shared_ptr<const TokenModel> TokenModel::fromJson(const JsonView& section) {
    const std::string type = section["type"].textOr(impliedModelType(section));
    if (type == "BPE") return std::make_shared<BytePairEncoding>(section);
    if (type == "WordPiece") return std::make_shared<WordPiece>(section);
    if (type == "Unigram") return std::make_shared<Unigram>(section);
    refuseTokenizerPart(section["type"]);
}

std::unordered_map<int64_t, std::string> TokenModel::tokensById() const {
    std::unordered_map<int64_t, std::string> tokens;
    for (const auto& [token, id] : vocabulary_) tokens[id] = token;
    return tokens;
}

void TokenModel::readVocabulary(const JsonView& object) {
    if (!object) object.expect("an object of tokens and their ids");
    for (const JsonView& entry : object.members()) addToken(entry.key(), entry.integer(0, largestId));
}

void TokenModel::readVocabulary(const GgufVocabulary& vocabulary) {
    vocabulary_.reserve(static_cast<size_t>(vocabulary.tokens.count));
    vocabulary.tokens.forEach([this](std::string_view token) { addToken(std::string(token), idCount_); });
}

void TokenModel::addToken(const std::string& token, int64_t id) {
    vocabulary_[token] = id;
    idCount_ = std::max(idCount_, id + 1);
    longestToken_ = std::max(longestToken_, token.size());
}

std::optional<int64_t> TokenModel::find(const std::string& token) const {
    const auto found = vocabulary_.find(token);
    return found == vocabulary_.end() ? std::nullopt : std::optional(found->second);
}

bool TokenModel::appendFallbackBytes(std::string_view text, std::vector<int64_t>& ids) const {
    constexpr std::string_view digits = "0123456789ABCDEF";
    std::vector<int64_t> bytes;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        const auto id = find(concat("<0x", digits[byte / 16], digits[byte % 16], ">"));
        if (!id) return false;
        bytes.push_back(*id);
    }
    ids.insert(ids.end(), bytes.begin(), bytes.end());
    return true;
}

}  // namespace layerlane
