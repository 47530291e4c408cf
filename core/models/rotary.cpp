#include "core/models/rotary.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

#include "core/device/devices.h"

namespace layerlane {
namespace {

double positiveNumber(const JsonView& setting) {
    if (setting.number() <= 0) setting.expect("a number above 0");
    return setting.number();
}

/// Slows the long wavelengths by the factor, keeps the short ones, and blends those between.
at::Tensor withLlama3Scaling(const at::Tensor& frequencies, const RopeConfig& rope) {
    const at::Tensor turns =
        frequencies * (static_cast<double>(rope.originalPositions) / (2 * std::numbers::pi));
    const at::Tensor kept =
        ((turns - rope.lowFrequencyFactor) / (rope.highFrequencyFactor - rope.lowFrequencyFactor))
            .clamp(0, 1);
    return (1 - kept) * frequencies / rope.factor + kept * frequencies;
}

}  // namespace

RopeConfig RopeConfig::read(const JsonView& config, int64_t maxPositions) {
    const JsonView section =
        config[config["rope_scaling"].json().empty() ? "rope_parameters" : "rope_scaling"];
    const auto setting = [&](const char* key) { return section[key] ? section[key] : config[key]; };
    if (setting("partial_rotary_factor").numberOr(1) != 1)
        setting("partial_rotary_factor").expectBuiltIn("only 1");

    RopeConfig rope{.maxPositions = maxPositions};
    if (setting("rope_theta")) rope.theta = positiveNumber(setting("rope_theta"));
    const JsonView type = section[section["rope_type"] ? "rope_type" : "type"];
    const std::string name = type.textOr("default");
    if (name == "default") return rope;
    if (name == "llama3") {
        rope.scaling = Scaling::Llama3;
        rope.lowFrequencyFactor = positiveNumber(section["low_freq_factor"]);
        rope.highFrequencyFactor = positiveNumber(section["high_freq_factor"]);
        if (rope.highFrequencyFactor <= rope.lowFrequencyFactor)
            section["high_freq_factor"].expect("above low_freq_factor");
        rope.originalPositions = setting("original_max_position_embeddings").integerOr(maxPositions, 1);
    } else if (name == "linear" || name == "dynamic") {
        rope.scaling = name == "linear" ? Scaling::Linear : Scaling::Dynamic;
    } else {
        type.expectBuiltIn("default, linear, dynamic, llama3");
    }
    rope.factor = positiveNumber(section["factor"]);
    return rope;
}

int64_t RopeConfig::positionLimit() const {
    if (scaling != Scaling::Linear && scaling != Scaling::Dynamic) return maxPositions;
    return static_cast<int64_t>(std::min(static_cast<double>(maxPositions) * std::max(factor, 1.0),
                                         static_cast<double>(config_limit::positions)));
}

RotaryEmbedding::RotaryEmbedding(std::string className, const DecoderConfig& config, const RopeConfig& rope)
    : Module(std::move(className)),
      rope_(rope),
      headSize_(config.headSize),
      dtype_(config.dtype),
      inverseFrequencies_(addBuffer("inv_freq", frequencies(0), Weight::Kind::TransientBuffer)) {}

at::Tensor RotaryEmbedding::frequencies(int64_t length) const {
    const auto size = static_cast<double>(headSize_);
    double base = rope_.theta;
    if (rope_.scaling == RopeConfig::Scaling::Dynamic && length > rope_.maxPositions) {
        const double stretch = static_cast<double>(length) / static_cast<double>(rope_.maxPositions);
        base *= std::pow(rope_.factor * stretch - (rope_.factor - 1), size / (size - 2));
    }
    at::Tensor plain = at::pow(base, at::arange(0, headSize_, 2, at::kFloat) / size).reciprocal();
    if (rope_.scaling == RopeConfig::Scaling::Linear) return plain / rope_.factor;
    if (rope_.scaling == RopeConfig::Scaling::Llama3) return withLlama3Scaling(plain, rope_);
    return plain;
}

Value RotaryEmbedding::forward(Arguments& arguments) {
    const at::Tensor& positions = arguments.tensor(0);
    const auto length = arguments.positional.at(1).as<int64_t>();
    const bool stretched = rope_.scaling == RopeConfig::Scaling::Dynamic && length > rope_.maxPositions;
    const at::Tensor half =
        positions.to(at::kFloat).unsqueeze(-1) *
        (stretched ? moveTensor(frequencies(length), positions.device()) : inverseFrequencies_.get());
    const at::Tensor angles = at::cat({half, half}, -1).unsqueeze(2);
    return Value::Tuple{{angles.cos().to(dtype_), angles.sin().to(dtype_)}};
}

at::Tensor rotate(const at::Tensor& heads, const Value& rotation) {
    const std::vector<at::Tensor> halves = heads.chunk(2, -1);
    return (heads * rotation.items().at(0).tensor())
        .add_(at::cat({-halves[1], halves[0]}, -1).mul_(rotation.items().at(1).tensor()));
}

}  // namespace layerlane
