#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/generation/token_rules.h"

namespace layerlane {

/// What one request asks to be done to the tokens' scores.
struct Penalties {
    /// As in OpenAI's API: what a token loses for being in the answer so far, and for each time that it is.
    double presence = 0;
    double frequency = 0;
    /// In place of the model's own `repetition_penalty`.
    std::optional<double> repetition;
    /// What is added to the scores of these tokens.
    std::map<int64_t, double> biases;

    /// Adds them to a model's rules. Throws InputError if a token is outside the vocabulary.
    void addTo(std::vector<TokenRule>& rules, int64_t vocabulary) const;
};

}  // namespace layerlane
