#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/plan/model/workload.h"

namespace layerlane {

/// The sampling settings that a user gave. The model's own fill in the rest.
struct SamplingChoices {
    std::optional<double> temperature;
    std::optional<int64_t> topK;
    std::optional<double> topP;
    std::optional<double> minP;
    std::optional<int64_t> seed;

    /// These, with `others` for those that are not given.
    SamplingChoices over(const SamplingChoices& others) const;
};

/// How a model's files say that its tokens should be drawn.
class OwnSampling {
public:
    /// A generation config samples if it says `do_sample`. A GGUF has no such key, and samples if it has any
    /// setting for it.
    enum class Source : uint8_t { GenerationConfig, Gguf };

    /// What is left out has transformers' default. Throws InputError, naming the key, for a bad value.
    OwnSampling(const JsonView& settings, Source source);

    /// Any choice but a seed asks for sampling, even of a model that is greedy by itself. Unless a seed is
    /// chosen, each call gives a new one.
    Sampling with(const SamplingChoices& choices) const;
    /// Whether `sampling` does what that key of the model's, such as "top_k", asks for.
    bool isFollowed(const std::string& key, const Sampling& sampling) const;

private:
    Sampling settings_;
    bool samples_;
};

}  // namespace layerlane
