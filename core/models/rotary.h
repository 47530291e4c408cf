#pragma once

#include <cstdint>
#include <string>

#include "core/base/json_view.h"
#include "core/models/decoder_config.h"
#include "core/nn/module.h"

namespace layerlane {

struct RopeConfig {
    enum class Scaling : uint8_t { None, Linear, Dynamic, Llama3 };

    double theta = 10000;
    Scaling scaling = Scaling::None;
    double factor = 1;
    int64_t maxPositions = 0;
    // Llama 3 only.
    double lowFrequencyFactor = 1;
    double highFrequencyFactor = 1;
    int64_t originalPositions = 0;

    /// Takes rope_parameters, or the older rope_theta and rope_scaling.
    static RopeConfig read(const JsonView& config, int64_t maxPositions);

    /// Linear and dynamic scaling reach beyond the config's max_position_embeddings.
    int64_t positionLimit() const;
};

/// From positions [batch or 1, tokens] and the sequence's length so far, to a tuple of cosines and sines.
class RotaryEmbedding : public Module {
public:
    RotaryEmbedding(std::string className, const DecoderConfig& config, const RopeConfig& rope);

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor frequencies(int64_t length) const;

    RopeConfig rope_;
    int64_t headSize_;
    at::ScalarType dtype_;
    Weight& inverseFrequencies_;
};

/// Rotates [batch, tokens, heads, size] by a RotaryEmbedding's output.
at::Tensor rotate(const at::Tensor& heads, const Value& rotation);

}  // namespace layerlane
