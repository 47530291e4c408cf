#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/generation/speech_rules.h"
#include "core/generation/token_rules.h"
#include "core/report/profile/decoding_report.h"

namespace layerlane {

/// What a model's files say about choosing its tokens. Whether to sample, and how many tokens to generate,
/// is the run's to say.
struct GenerationConfig {
    std::vector<TokenRule> rules;
    std::vector<std::string> stopStrings;
    /// The first token of a decoder that follows an encoder, if the settings name one.
    std::optional<int64_t> startToken;
    /// Only a model that transcribes has them.
    std::optional<SpeechRules> speech;
    /// The keys that ask for sampling or a search, and those that only tune sampling.
    std::vector<std::string> searchKeys;
    std::vector<std::string> samplingKeys;

    /// `settings` are generation_config.json, or else the model's `config`. Throws InputError, naming the
    /// key, if they ask for something that would change the tokens and is not built in.
    static GenerationConfig read(const JsonView& settings, const JsonView& config, const TokenSpace& space,
                                 Task task);

    /// How a run with these settings chooses its tokens.
    DecodingReport reportFor(const Sampling& sampling) const;
};

}  // namespace layerlane
