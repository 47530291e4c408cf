#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/gguf_vocabulary.h"
#include "core/inputs/text/bpe.h"

namespace layerlane {

/// How a GGUF's tokenizer treats text. The file only names these rules, and llama.cpp defines each name.
struct GgufTextRules {
    enum class Kind : uint8_t {
        /// A list of merges, over bytes that are spelled as printable characters.
        BytePairs,
        /// A list of merges, over characters. Spaces are spelled "▁".
        CharacterPairs,
        /// SentencePiece, which merges by scores. Spaces are spelled "▁".
        ScoredPairs
    };

    Kind kind = Kind::BytePairs;
    /// Regular expressions that cut the text into words. Each cuts the pieces that the one before it left.
    std::vector<std::string> splits;
    WholeWords wholeWords = WholeWords::None;
    /// Whether a space goes in front of the text, and after each token that is matched whole.
    bool addsSpace = false;
    /// Whether an input starts with the BOS token, and ends with the EOS token.
    bool addsBos = false;
    bool addsEos = false;

    /// Throws InputError if the vocabulary names no rules, or names some that are not known here.
    static GgufTextRules of(const GgufVocabulary& vocabulary);
};

}  // namespace layerlane
