#pragma once

#include "core/inputs/text/token_model.h"

namespace layerlane {

/// SentencePiece's model: of all the ways to spell a word, takes the one whose scores sum highest.
class Unigram final : public TokenModel {
public:
    explicit Unigram(const JsonView& section);

    void appendIds(const std::string& word, std::vector<int64_t>& ids) const override;
    std::unordered_map<int64_t, std::string> tokensById() const override;

private:
    struct Piece {
        std::string text;
        double score;
        int64_t id;
    };

    /// The end of the best spelling of a word's beginning.
    struct Step {
        double score = 0;
        /// Of its last token, in bytes; 0 until there is a spelling.
        size_t length = 0;
        bool unknown = false;
    };

    /// The pieces that `text` starts with, shortest first.
    std::vector<const Piece*> piecesStarting(std::string_view text) const;
    /// Indexed by the length of the beginning.
    std::vector<Step> bestSteps(std::string_view word) const;
    void appendToken(const std::string& text, std::vector<int64_t>& ids) const;

    /// Sorted by text, which makes them a trie.
    std::vector<Piece> pieces_;
    std::optional<int64_t> unknown_;
    double unknownScore_ = 0;
    bool byteFallback_;
};

}  // namespace layerlane
