#include "core/generation/own_sampling.h"

#include <random>

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

constexpr int64_t transformersTopK = 50;

double readSamplingNumber(const JsonView& value, double fallback, double most) {
    const double number = value.numberOr(fallback);
    if (number < 0 || number > most) value.expect(concat("a number from 0 to ", formatNumber(most)));
    return number;
}

}  // namespace

SamplingChoices SamplingChoices::over(const SamplingChoices& others) const {
    const auto either = [](const auto& first, const auto& second) { return first ? first : second; };
    return {either(temperature, others.temperature), either(topK, others.topK), either(topP, others.topP),
            either(minP, others.minP), either(seed, others.seed)};
}

OwnSampling::OwnSampling(const JsonView& settings, Source source)
    : settings_{.temperature = readSamplingNumber(settings["temperature"], 1, Sampling::hottest),
                // Some files write -1 for all.
                .topK = std::max<int64_t>(settings["top_k"].integerOr(transformersTopK, -1), 0),
                .topP = readSamplingNumber(settings["top_p"], 1, 1),
                .minP = readSamplingNumber(settings["min_p"], 0, 1)},
      samples_(source == Source::Gguf
                   ? settings["temperature"] || settings["top_k"] || settings["top_p"] || settings["min_p"]
                   : settings["do_sample"].flagOr(false)) {}

Sampling OwnSampling::with(const SamplingChoices& choices) const {
    if (!samples_ && !choices.temperature && !choices.topK && !choices.topP && !choices.minP) return {};
    // A new seed has 31 bits, so that it is short enough to type again.
    return {.temperature = choices.temperature.value_or(settings_.temperature),
            .topK = choices.topK.value_or(settings_.topK),
            .topP = choices.topP.value_or(settings_.topP),
            .seed = choices.seed ? *choices.seed : int64_t{std::random_device()() >> 1},
            .minP = choices.minP.value_or(settings_.minP)};
}

bool OwnSampling::isFollowed(const std::string& key, const Sampling& sampling) const {
    return (key == "temperature" && sampling.temperature == settings_.temperature) ||
           (key == "top_k" && sampling.topK == settings_.topK) ||
           (key == "top_p" && sampling.topP == settings_.topP) ||
           (key == "min_p" && sampling.minP == settings_.minP);
}

}  // namespace layerlane
