#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

/// Byte-pair encoding, from the "model" section of tokenizer.json.
class BytePairEncoding {
public:
    static constexpr int64_t largestId = std::numeric_limits<int32_t>::max();

    explicit BytePairEncoding(const JsonView& section);

    void appendIds(const std::string& word, std::vector<int64_t>& ids) const;
    const std::unordered_map<std::string, int64_t>& vocabulary() const { return vocabulary_; }

private:
    struct Merge {
        size_t rank;
        int64_t result;
    };

    void readMerges(const JsonView& list);
    std::optional<int64_t> find(const std::string& token) const;
    const Merge* findMerge(int64_t left, int64_t right) const;
    bool appendFallbackBytes(std::string_view character, std::vector<int64_t>& ids) const;
    std::vector<int64_t> characterIds(const std::string& word) const;

    std::unordered_map<std::string, int64_t> vocabulary_;
    std::unordered_map<int64_t, Merge> merges_;
    std::optional<int64_t> unknown_;
    bool fuseUnknown_;
    bool byteFallback_;
    bool wholeWordsFirst_;
};

}  // namespace layerlane
