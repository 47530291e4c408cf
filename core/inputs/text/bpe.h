#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/inputs/text/pair_merging.h"
#include "core/inputs/text/token_model.h"

namespace layerlane {

/// The words that take a token of their own, if they have one, wherever the merges would lead.
enum class WholeWords : uint8_t { None, LineBreaks, All };

/// Byte-pair encoding: a list of merges says which neighbours join, and in what order.
class BytePairEncoding final : public TokenModel {
public:
    /// From the "model" section of tokenizer.json.
    explicit BytePairEncoding(const JsonView& section);
    BytePairEncoding(const GgufVocabulary& vocabulary, WholeWords wholeWords);

    void appendIds(const std::string& word, std::vector<int64_t>& ids) const override;

private:
    using Merge = PairMerge<int64_t>;

    void readMerges(const JsonView& list);
    std::optional<Merge> findMerge(int64_t left, int64_t right) const;
    bool prefersWhole(const std::string& word) const;
    std::vector<int64_t> characterIds(const std::string& word) const;

    std::unordered_map<int64_t, Merge> merges_;
    std::optional<int64_t> unknown_;
    bool fuseUnknown_ = false;
    bool byteFallback_;
    /// Whether a character without a token is left out after merging, so that it keeps its neighbours apart.
    bool dropsUnknown_ = false;
    WholeWords wholeWords_;
};

}  // namespace layerlane
