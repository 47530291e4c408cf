#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

/// How fast each pair of a head's elements turns with its position.
struct RopeConfig {
    enum class Scaling : uint8_t { None, Linear, Dynamic, Llama3, Yarn, LongRope, Proportional };

    /// What transformers assumes for a family, and the names that its older configs use.
    struct Defaults {
        int64_t headSize = 0;
        int64_t maxPositions = 0;
        double theta = 10000;
        double share = 1;
        const char* thetaKey = "rope_theta";
        /// Null for a family that always turns the whole head.
        const char* shareKey = nullptr;
    };

    /// How many of a head's elements turn.
    int64_t width = 0;
    double theta = 10000;
    int64_t maxPositions = 0;
    Scaling scaling = Scaling::None;
    double factor = 1;
    int64_t originalPositions = 0;
    /// Multiplies the cosines and sines.
    double amplitude = 1;
    /// Between which Llama 3 blends, as turns in the original context; and YaRN, as pairs.
    double blendStart = 1;
    double blendEnd = 1;
    /// LongRoPE's, up to and past the original context.
    std::vector<double> shortFactors;
    std::vector<double> longFactors;
    /// A proportional rope spans the whole head, but only so many of its pairs turn.
    int64_t turningPairs = 0;

    /// Takes rope_parameters, or the older rope_theta and rope_scaling.
    static RopeConfig read(const JsonView& config, const Defaults& defaults);
    static RopeConfig read(const JsonView& config, const JsonView& section, const Defaults& defaults);

    /// Some scalings reach beyond the config's max_position_embeddings.
    int64_t positionLimit() const;
    /// The length beyond which a sequence turns at other frequencies than a short one; 0 if there is none.
    int64_t stretchesAfter() const;
    bool isStretched(int64_t length) const { return stretchesAfter() > 0 && length > stretchesAfter(); }
    at::Tensor frequencies(int64_t length) const;
};

}  // namespace layerlane
