#include "core/inputs/text/bpe.h"

#include <queue>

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
      wholeWordsFirst_(section["ignore_merges"].flagOr(false)) {
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
        if (!section[affix].textOr("").empty()) refuseTokenizerPart(section[affix]);
    }
    readVocabulary(section["vocab"]);
    if (section["unk_token"]) unknown_ = find(section["unk_token"].text());
    readMerges(section["merges"]);
}

void BytePairEncoding::readMerges(const JsonView& list) {
    size_t rank = 0;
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

const BytePairEncoding::Merge* BytePairEncoding::findMerge(int64_t left, int64_t right) const {
    const auto found = merges_.find(pairKey(left, right));
    return found == merges_.end() ? nullptr : &found->second;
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

void BytePairEncoding::appendIds(const std::string& word, std::vector<int64_t>& ids) const {
    if (const auto whole = wholeWordsFirst_ ? find(word) : std::nullopt) {
        ids.push_back(*whole);
        return;
    }
    // A linked list and a queue keep this n log n: without a pre-tokenizer, the word is the whole prompt.
    constexpr int64_t absorbed = -1;
    std::vector<int64_t> symbols = characterIds(word);
    const size_t none = symbols.size();
    std::vector<size_t> previous(none);
    std::vector<size_t> next(none);
    using Candidate = std::pair<size_t, size_t>;  // Rank, then the left symbol.
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto mergeAt = [&](size_t left) -> const Merge* {
        if (left == none || symbols[left] == absorbed || next[left] == none) return nullptr;
        return findMerge(symbols[left], symbols[next[left]]);
    };
    const auto offer = [&](size_t left) {
        if (const Merge* merge = mergeAt(left)) candidates.emplace(merge->rank, left);
    };
    for (size_t i = 0; i < none; ++i) {
        previous[i] = i == 0 ? none : i - 1;
        next[i] = i + 1;
        offer(i);
    }
    while (!candidates.empty()) {
        const auto [rank, left] = candidates.top();
        candidates.pop();
        const Merge* merge = mergeAt(left);
        if (merge == nullptr || merge->rank != rank) continue;
        symbols[left] = merge->result;
        symbols[next[left]] = absorbed;
        next[left] = next[next[left]];
        if (next[left] != none) previous[next[left]] = left;
        offer(previous[left]);
        offer(left);
    }
    for (size_t i = 0; i != none; i = next[i]) ids.push_back(symbols[i]);
}

}  // namespace layerlane
