#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/inputs/text/stages.h"

namespace layerlane {

/// Tokens that are matched whole, before the rest of the text is split.
class AddedTokens {
public:
    struct Token {
        std::string content;
        int64_t id = 0;
        bool singleWord = false;
        bool stripLeft = false;
        bool stripRight = false;
        /// Whether stripping leaves the white space that lies outside ASCII.
        bool stripsOnlyAscii = false;
    };

    void add(Token token);

    /// Appends the id of each token found in `piece` to `ids`, and hands the text between them to `rest`.
    void extract(const TextPiece& piece, std::vector<int64_t>& ids,
                 const std::function<void(TextPiece)>& rest) const;

private:
    const Token* longestAt(std::string_view text) const;

    /// By first byte, longest first.
    std::array<std::vector<Token>, 256> tokens_;
};

}  // namespace layerlane
