#pragma once

#include <cstdint>
#include <random>
#include <span>

#include "core/plan/model/workload.h"

namespace layerlane {

/// Draws tokens with transformers' rules: temperature, top-k, top-p, then min-p. A seed gives the same draws
/// on every system, though not transformers' own.
class Sampler {
public:
    explicit Sampler(const Sampling& settings) : settings_(settings), random_(settings.seed) {}

    /// The settings must not be greedy.
    int64_t draw(std::span<const float> logits);

private:
    Sampling settings_;
    std::mt19937_64 random_;
};

}  // namespace layerlane
