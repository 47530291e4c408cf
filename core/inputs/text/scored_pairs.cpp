#include "core/inputs/text/scored_pairs.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/text/pair_merging.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {

ScoredPairs::ScoredPairs(const GgufVocabulary& vocabulary, std::optional<int64_t> unknown)
    : unknown_(unknown) {
    const auto refuse = [&] {
        throw InputError(concat(vocabulary.source, ": 'tokenizer.ggml.scores' must have a number for each ",
                                "token. Download the file again."));
    };
    if (vocabulary.scores.count != vocabulary.tokens.count) refuse();
    readVocabulary(vocabulary);
    scores_.reserve(static_cast<size_t>(vocabulary.scores.count));
    vocabulary.scores.forEach([&](double score) {
        if (std::isnan(score)) refuse();
        constexpr double largest = std::numeric_limits<float>::max();
        scores_.push_back(static_cast<float>(std::clamp(score, -largest, largest)));
    });
}

void ScoredPairs::appendIds(const std::string& word, std::vector<int64_t>& ids) const {
    using Merge = PairMerge<std::string_view>;
    std::vector<std::string_view> symbols = charactersOf(word);
    mergePairs(symbols, [this](std::string_view left, std::string_view right) -> std::optional<Merge> {
        const std::string_view both(left.data(), left.size() + right.size());
        const auto id = find(std::string(both));
        if (!id) return std::nullopt;
        return Merge{-scores_[static_cast<size_t>(*id)], both};
    });
    for (const std::string_view symbol : symbols) {
        if (const auto id = find(std::string(symbol))) {
            ids.push_back(*id);
        } else if (!appendFallbackBytes(symbol, ids) && unknown_) {
            ids.push_back(*unknown_);
        }
    }
}

}  // namespace layerlane
