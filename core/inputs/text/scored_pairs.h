#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/inputs/text/token_model.h"

namespace layerlane {

/// SentencePiece's byte-pair encoding, which has no list of merges. Any two neighbours that spell a token may
/// join, and the token with the highest score comes first.
class ScoredPairs final : public TokenModel {
public:
    /// `unknown` stands for a character that has neither a token nor tokens for its bytes.
    ScoredPairs(const GgufVocabulary& vocabulary, std::optional<int64_t> unknown);

    void appendIds(const std::string& word, std::vector<int64_t>& ids) const override;

private:
    /// By id.
    std::vector<float> scores_;
    std::optional<int64_t> unknown_;
};

}  // namespace layerlane
