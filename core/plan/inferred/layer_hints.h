#pragma once

#include <cstdint>
#include <optional>

#include "core/plan/inferred/hint_values.h"

namespace layerlane {

/// What one block of a decoder keeps between passes. Sizes are in numbers, not bytes.
struct LayerHints {
    /// For each token: its queries, and what is cached of it.
    int64_t queries = 0;
    int64_t cached = 0;
    /// As ModuleDemands::cacheWindow and ModuleDemands::chosenKeys.
    int64_t window = 0;
    int64_t chosenKeys = 0;
    /// For each sequence, whatever its length, in float32.
    int64_t state = 0;
};

/// Whether a layer has the window, where every `period`th one sees all tokens. With 0, none does.
constexpr bool slidesInPattern(size_t layer, int64_t period, bool startsWithFull = false) {
    return period == 0 || static_cast<int64_t>(layer) % period != (startsWithFull ? 0 : period - 1);
}

/// The state of a recurrent layer with a matrix for each head, as Kimi's delta attention has, and a
/// convolution over its queries, keys and values.
constexpr int64_t deltaState(int64_t heads, int64_t headSize, int64_t kernel) {
    return heads * headSize * (headSize + 3 * (kernel > 0 ? kernel - 1 : 0));
}

/// The same for a layer of Mamba's shape, which Qwen's gated delta-net has too.
constexpr int64_t mambaState(int64_t inner, int64_t stateSize, int64_t groups, int64_t kernel) {
    return inner * stateSize + (kernel > 0 ? kernel - 1 : 0) * (inner + 2 * groups * stateSize);
}

/// From the keys of transformers' configs. Nothing if the layer is of a kind that is not known, or its sizes
/// are not given.
std::optional<LayerHints> layerHintsOf(const LayerSettings& config, int64_t hidden, int64_t layers);

}  // namespace layerlane
