#pragma once

#include <optional>

#include "core/inputs/text/vocabulary_files.h"

// tiktoken's byte-pair encoding, which has no list of merges. Any two neighbours that spell a token may join,
// and the token with the lowest id comes first.
namespace layerlane {

/// The tokenizer of Kimi's tiktoken.model, or of Mistral's tekken.json. Nothing if there is neither file.
std::optional<TokenizerDescription> describeRankedPairs(TokenizerFiles& files);

}  // namespace layerlane
