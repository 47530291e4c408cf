#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

/// What the rules know of one sequence when its next token is chosen.
struct TokenHistory {
    /// The prompt, with any padding on its left, and the tokens that were generated after it.
    std::span<const int64_t> tokens;
    /// How many of the tokens are padding, and how many are prompt, the padding included.
    int64_t padding = 0;
    int64_t prompt = 0;
    /// How long the sequence may become.
    int64_t longest = 0;
    /// The tokens of the encoder, or the prompt if there is no encoder. A sound has none.
    std::span<const int64_t> source;

    int64_t length() const { return std::ssize(tokens); }
};

/// Changes the score of each token in the vocabulary before the next one is chosen.
struct TokenRule {
    /// The generation config's key that asks for it; empty if it is a request that asks.
    std::string key;
    std::function<void(std::span<float> scores, const TokenHistory&)> apply;
};

/// What the rules must know of the model.
struct TokenSpace {
    int64_t vocabulary = 0;
    std::vector<int64_t> stopTokens;
};

/// The penalties, bans, biases and forced tokens that a generation config asks for, in the order in which
/// transformers applies them. Throws InputError for a value that it would refuse.
std::vector<TokenRule> readTokenRules(const JsonView& settings, const TokenSpace& space);

}  // namespace layerlane
