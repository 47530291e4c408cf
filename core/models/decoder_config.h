#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>

#include "core/models/quantisation.h"

namespace layerlane {

/// Bounds on config.json's sizes: far above any real model's, and low enough that byte counts cannot
/// overflow.
namespace config_limit {
constexpr int64_t layers = 1 << 12;
constexpr int64_t heads = 1 << 12;
constexpr int64_t headSize = 1 << 12;
constexpr int64_t hidden = 1 << 18;
constexpr int64_t inner = 1 << 20;
constexpr int64_t vocabulary = 1 << 24;
constexpr int64_t positions = int64_t{1} << 31;
}  // namespace config_limit

/// What every decoder-only family has.
struct DecoderConfig {
    at::ScalarType dtype = at::kFloat;
    int64_t vocabulary = 0;
    int64_t hidden = 0;
    int64_t inner = 0;
    int64_t layers = 0;
    int64_t heads = 0;
    int64_t keyValueHeads = 0;
    int64_t headSize = 0;
    int64_t positionLimit = 0;
    double epsilon = 0;
    bool tiesEmbeddings = false;
    Quantisation quantisation;

    /// The size of so many activations.
    int64_t bytes(int64_t elements) const { return elements * static_cast<int64_t>(c10::elementSize(dtype)); }
};

}  // namespace layerlane
