#include "core/inputs/text/bpe.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/text/stages.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

int64_t pairKey(int64_t left, int64_t right) {
    return left * (BytePairEncoding::largestId + 1) + right;
}

}  // namespace

BytePairEncoding::BytePairEncoding(const JsonView& section)
    : fuseUnknown_(section["fuse_unk"].flagOr(false)),
      byteFallback_(section["byte_fallback"].flagOr(false)),
      wholeWords_(section["ignore_merges"].flagOr(false) ? WholeWords::All : WholeWords::None) {
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
        if (!section[affix].textOr("").empty()) refuseTokenizerPart(section[affix]);
    }
    readVocabulary(section["vocab"]);
    if (section["unk_token"]) unknown_ = find(section["unk_token"].text());
    readMerges(section["merges"]);
}

BytePairEncoding::BytePairEncoding(const GgufVocabulary& vocabulary, WholeWords wholeWords)
    : unknown_(vocabulary.tokens.count), byteFallback_(true), dropsUnknown_(true), wholeWords_(wholeWords) {
    readVocabulary(vocabulary);
    merges_.reserve(static_cast<size_t>(vocabulary.merges.count));
    double rank = 0;
    vocabulary.merges.forEach([&](std::string_view pair) {
        const size_t space = pair.find(' ', 1);
        if (space == std::string_view::npos) {
            throw InputError(concat(vocabulary.source,
                                    ": 'tokenizer.ggml.merges' has an entry that is not a ",
                                    "pair of tokens. Download the file again."));
        }
        const std::string first(pair.substr(0, space));
        const std::string second(pair.substr(space + 1));
        const auto left = find(first);
        const auto right = find(second);
        const auto result = find(first + second);
        // Converters respell some tokens and leave their merges behind.
        if (left && right && result) merges_.try_emplace(pairKey(*left, *right), Merge{rank++, *result});
    });
}

void BytePairEncoding::readMerges(const JsonView& list) {
    double rank = 0;
    for (const JsonView& entry : list.elements()) {
        std::vector<std::string> pair;
        if (entry.json().is_string()) {
            pair = split(entry.text(), ' ');
        } else {
            for (const JsonView& half : entry.elements()) pair.push_back(half.text());
        }
        if (pair.size() != 2) entry.expect("a pair of tokens");
        const auto left = find(pair[0]);
        const auto right = find(pair[1]);
        const auto result = find(pair[0] + pair[1]);
        if (!left || !right || !result) entry.expect("a pair of tokens from the vocabulary");
        merges_[pairKey(*left, *right)] = {rank++, *result};
    }
}

std::optional<BytePairEncoding::Merge> BytePairEncoding::findMerge(int64_t left, int64_t right) const {
    const auto found = merges_.find(pairKey(left, right));
    return found == merges_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<int64_t> BytePairEncoding::characterIds(const std::string& word) const {
    std::vector<int64_t> ids;
    for (const std::string_view character : charactersOf(word)) {
        if (const auto id = find(std::string(character))) {
            ids.push_back(*id);
        } else if (byteFallback_ && appendFallbackBytes(character, ids)) {
            continue;
        } else if (unknown_ && (!fuseUnknown_ || ids.empty() || ids.back() != unknown_)) {
            ids.push_back(*unknown_);
        }
    }
    return ids;
}

bool BytePairEncoding::prefersWhole(const std::string& word) const {
    return wholeWords_ == WholeWords::All ||
           (wholeWords_ == WholeWords::LineBreaks && word.find_first_not_of('\n') == std::string::npos);
}

void BytePairEncoding::appendIds(const std::string& word, std::vector<int64_t>& ids) const {
    if (const auto whole = prefersWhole(word) ? find(word) : std::nullopt) {
        ids.push_back(*whole);
        return;
    }
    std::vector<int64_t> symbols = characterIds(word);
    mergePairs(symbols, [this](int64_t left, int64_t right) { return findMerge(left, right); });
    if (unknown_ && dropsUnknown_) std::erase(symbols, *unknown_);
    ids.insert(ids.end(), symbols.begin(), symbols.end());
}

}  // namespace layerlane
