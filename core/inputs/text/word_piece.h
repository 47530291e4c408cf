#pragma once

#include "core/inputs/text/token_model.h"

namespace layerlane {

/// BERT's model: takes the longest token that fits, again and again.
class WordPiece final : public TokenModel {
public:
    explicit WordPiece(const JsonView& section);

    void appendIds(const std::string& word, std::vector<int64_t>& ids) const override;

private:
    /// False if some part of the word has no token.
    bool appendPieces(std::string_view word, std::vector<int64_t>& ids) const;

    std::string continuation_;
    size_t mostCharacters_;
    int64_t unknown_ = 0;
};

}  // namespace layerlane
