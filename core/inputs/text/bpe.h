#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/inputs/text/token_model.h"

namespace layerlane {

/// Byte-pair encoding, from the "model" section of tokenizer.json.
class BytePairEncoding final : public TokenModel {
public:
    explicit BytePairEncoding(const JsonView& section);

    void appendIds(const std::string& word, std::vector<int64_t>& ids) const override;

private:
    struct Merge {
        size_t rank;
        int64_t result;
    };

    void readMerges(const JsonView& list);
    const Merge* findMerge(int64_t left, int64_t right) const;
    std::vector<int64_t> characterIds(const std::string& word) const;

    std::unordered_map<int64_t, Merge> merges_;
    std::optional<int64_t> unknown_;
    bool fuseUnknown_;
    bool byteFallback_;
    bool wholeWordsFirst_;
};

}  // namespace layerlane
