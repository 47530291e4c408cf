#include "core/models/parts/rope_config.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "core/base/strings.h"
#include "core/models/parts/config_limits.h"

namespace layerlane {
namespace {

constexpr double fullTurn = 2 * std::numbers::pi;

double positiveNumber(const JsonView& setting) {
    if (setting.number() <= 0) setting.expect("a number above 0");
    return setting.number();
}

double positiveNumberOr(const JsonView& setting, double fallback) {
    return setting ? positiveNumber(setting) : fallback;
}

void readLlama3(const JsonView& section, RopeConfig& rope) {
    rope.blendStart = positiveNumber(section["low_freq_factor"]);
    rope.blendEnd = positiveNumber(section["high_freq_factor"]);
    if (rope.blendEnd < rope.blendStart) section["high_freq_factor"].expect("at least low_freq_factor");
    // Llama 4 Scout's are equal, so that the blend is a step.
    if (rope.blendEnd == rope.blendStart) rope.blendEnd *= 1 + 1e-9;
}

void readYarn(const JsonView& section, RopeConfig& rope) {
    const auto gain = [&](double weight) {
        return rope.factor <= 1 ? 1 : 0.1 * weight * std::log(rope.factor) + 1;
    };
    const double own = section["mscale"].numberOr(0);
    const double shared = section["mscale_all_dim"].numberOr(0);
    rope.amplitude =
        section["attention_factor"].numberOr(own != 0 && shared != 0 ? gain(own) / gain(shared) : gain(1));

    const auto width = static_cast<double>(rope.width);
    const auto pairThatTurns = [&](double times) {
        return width * std::log(static_cast<double>(rope.originalPositions) / (times * fullTurn)) /
               (2 * std::log(rope.theta));
    };
    double start = pairThatTurns(positiveNumberOr(section["beta_fast"], 32));
    double end = pairThatTurns(positiveNumberOr(section["beta_slow"], 1));
    if (section["truncate"].flagOr(true)) {
        start = std::floor(start);
        end = std::ceil(end);
    }
    rope.blendStart = std::max(start, 0.0);
    rope.blendEnd = std::min(end, width - 1);
    if (rope.blendEnd == rope.blendStart) rope.blendEnd += 1e-3;
}

void readLongRope(const JsonView& section, RopeConfig& rope) {
    const auto factors = [&](const JsonView& list) {
        std::vector<double> numbers;
        for (const JsonView& number : list.elements()) numbers.push_back(positiveNumber(number));
        if (std::ssize(numbers) != rope.width / 2)
            list.expect(concat("a list of ", rope.width / 2, " numbers"));
        return numbers;
    };
    rope.shortFactors = factors(section["short_factor"]);
    rope.longFactors = factors(section["long_factor"]);
    const double growth =
        std::log(std::max(rope.factor, 1.0)) / std::log(static_cast<double>(rope.originalPositions));
    rope.amplitude = section["attention_factor"].numberOr(std::sqrt(1 + growth));
}

RopeConfig::Scaling readScaling(const JsonView& section) {
    using enum RopeConfig::Scaling;
    const JsonView type = section[section["rope_type"] ? "rope_type" : "type"];
    const std::string name = type.textOr("default");
    if (name == "default") return None;
    if (name == "linear") return Linear;
    if (name == "dynamic") return Dynamic;
    if (name == "llama3") return Llama3;
    if (name == "proportional") return Proportional;
    // Phi-3's first configs gave LongRoPE the other names.
    if (name == "yarn" && !section["long_factor"]) return Yarn;
    if (name != "yarn" && name != "longrope" && name != "su")
        type.expectBuiltIn("default, linear, dynamic, llama3, yarn, longrope, proportional");
    return LongRope;
}

}  // namespace

RopeConfig RopeConfig::read(const JsonView& config, const Defaults& defaults) {
    return read(config, config[config["rope_scaling"].json().empty() ? "rope_parameters" : "rope_scaling"],
                defaults);
}

RopeConfig RopeConfig::read(const JsonView& config, const JsonView& section, const Defaults& defaults) {
    const auto setting = [&](const char* key, const char* older) {
        return section[key] ? section[key] : config[older];
    };
    const JsonView share = setting(
        "partial_rotary_factor", defaults.shareKey != nullptr ? defaults.shareKey : "partial_rotary_factor");
    const double part = std::min(positiveNumberOr(share, defaults.share), 1.0);
    RopeConfig rope{static_cast<int64_t>(static_cast<double>(defaults.headSize) * part),
                    positiveNumberOr(setting("rope_theta", defaults.thetaKey), defaults.theta),
                    defaults.maxPositions, readScaling(section)};
    if (rope.scaling == Scaling::Proportional) {
        rope.turningPairs = std::exchange(rope.width, defaults.headSize) / 2;
        rope.factor = positiveNumberOr(section["factor"], 1);
        return rope;
    }
    if (defaults.shareKey == nullptr && share.numberOr(1) != 1) share.expectBuiltIn("only 1");
    if (rope.width < 2 || rope.width % 2 != 0)
        share.expect("a share of a head that is an even number of elements");

    if (rope.scaling == Scaling::None) return rope;
    if (rope.scaling != Scaling::Yarn && rope.scaling != Scaling::LongRope) positiveNumber(section["factor"]);
    constexpr const char* original = "original_max_position_embeddings";
    rope.originalPositions = (config[original] ? config : section)[original].integerOr(rope.maxPositions, 2);
    rope.factor = positiveNumberOr(section["factor"], static_cast<double>(rope.maxPositions) /
                                                          static_cast<double>(rope.originalPositions));
    if (rope.scaling == Scaling::Llama3) readLlama3(section, rope);
    if (rope.scaling == Scaling::Yarn) readYarn(section, rope);
    if (rope.scaling == Scaling::LongRope) readLongRope(section, rope);
    return rope;
}

int64_t RopeConfig::positionLimit() const {
    if (scaling != Scaling::Linear && scaling != Scaling::Dynamic && scaling != Scaling::Yarn)
        return maxPositions;
    const double reach =
        static_cast<double>(scaling == Scaling::Yarn ? originalPositions : maxPositions) * factor;
    return std::max(maxPositions,
                    static_cast<int64_t>(std::min(reach, static_cast<double>(config_limit::positions))));
}

int64_t RopeConfig::stretchesAfter() const {
    return scaling == Scaling::Dynamic ? maxPositions : scaling == Scaling::LongRope ? originalPositions : 0;
}

at::Tensor RopeConfig::frequencies(int64_t length) const {
    const auto size = static_cast<double>(width);
    double base = theta;
    if (scaling == Scaling::Dynamic && isStretched(length)) {
        const double stretch = static_cast<double>(length) / static_cast<double>(maxPositions);
        base *= std::pow(factor * stretch - (factor - 1), size / (size - 2));
    }
    at::Tensor plain = at::pow(base, at::arange(0, width, 2, at::kFloat) / size).reciprocal();
    if (scaling == Scaling::Proportional) plain.slice(0, turningPairs).zero_();
    if (scaling == Scaling::Linear || scaling == Scaling::Proportional) return plain / factor;
    if (scaling == Scaling::LongRope)
        return plain /
               at::tensor(isStretched(length) ? longFactors : shortFactors, at::kDouble).to(at::kFloat);
    if (scaling != Scaling::Llama3 && scaling != Scaling::Yarn) return plain;

    // Both slow the long wavelengths by the factor, keep the short ones, and blend those between.
    const auto ramp = [&](const at::Tensor& along) {
        return ((along - blendStart) / (blendEnd - blendStart)).clamp(0, 1);
    };
    const at::Tensor kept = scaling == Scaling::Llama3
                                ? ramp(plain * (static_cast<double>(originalPositions) / fullTurn))
                                : 1 - ramp(at::arange(width / 2, at::kFloat));
    return (1 - kept) * plain / factor + kept * plain;
}

}  // namespace layerlane
