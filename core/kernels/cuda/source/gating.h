#pragma once

#include "core/kernels/cuda/source/tiles.h"

// The gated activation of an MLP, alone and together with the products before it. It rounds after each step
// that is an operator in transformers, so the result is the same however the steps are grouped.
namespace layerlane::gpu {

inline float activated(Codec type, const Gating& gating, float x) {
    switch (gating.curve) {
    case Curve::Silu:
        return x / (1 + expf(-x));
    case Curve::ErfGelu:
        return x * 0.5F * (1 + erff(x * 0.70710678F));  // NOLINT(modernize-use-std-numbers): not in NVRTC
    case Curve::TanhGelu:
        return x * 0.5F * (1 + tanhf(0.79788456F * (x + 0.044715F * x * x * x)));
    case Curve::SteepSigmoid:
        return x * rounded(type, sigmoidOf(rounded(type, x * gating.steepness)));
    default:
        return x < 0 ? 0 : x * x;
    }
}

/// NaN stays NaN.
inline float atMost(Codec type, float value, float limit) {
    return limit > 0 && value > limit ? rounded(type, limit) : value;
}

inline float gated(Codec type, const Gating& gating, float gate, float up, bool hasUp) {
    const float active = activated(type, gating, atMost(type, gate, gating.limit));
    if (!hasUp) return active;
    const float limited = -atMost(type, -atMost(type, up, gating.limit), gating.limit);
    return rounded(type, active) * rounded(type, limited + gating.upOffset);
}

inline void runKernel(const Variant& variant, const GatingArguments& call) {
    const int runs = dividedUp(call.width, gatedRun);
    const int row = runOf(warpThreads) / runs;
    const int first = runOf(warpThreads) % runs * gatedRun;
    if (row >= call.rows) return;
    const bool hasUp = call.up.numbers != nullptr;
    for (int i = first + threadAmong(warpThreads); i < lesser(first + gatedRun, call.width);
         i += warpThreads) {
        const auto own = [&](const StridedRows& rows) {
            return read(variant.values, rows.numbers, row * rows.rowStride + i * rows.step);
        };
        write(variant.values, call.output, Index{row} * call.width + i,
              gated(variant.values, call.gating, own(call.gate), hasUp ? own(call.up) : 0, hasUp));
    }
}

/// This thread's inner activation. All threads of the tile must call it together.
LAYERLANE_INLINE float innerOf(const Variant& variant, const InnerShape& shape, const Projection& gate,
                               const Projection& up, const Inputs& inputs, const Tile& tile) {
    const float ofGate = projected(variant, gate, shape.inner, shape.step, inputs, tile);
    const float ofUp = shape.hasUp ? projected(variant, up, shape.inner, shape.step, inputs, tile) : 0;
    return gated(variant.values, shape.gating, ofGate, ofUp, shape.hasUp);
}

LAYERLANE_INLINE void runKernel(const Variant& variant, const GatedProductArguments& call) {
    const int inner = call.shape.inner;
    const Tile tile = tileOf(variant, inner);
    const Inputs inputs{call.input, inputsOf(variant, call.gate.matrix), tile.group * variant.atOnce,
                        call.tokens};
    if (inputs.firstToken >= call.tokens) return;
    const float result = innerOf(variant, call.shape, call.gate, call.up, inputs, tile);
    const int token = inputs.firstToken + tile.token;
    if (tile.token < variant.atOnce && token < call.tokens && tile.output < inner)
        write(variant.values, call.output, Index{token} * inner + tile.output, result);
}

}  // namespace layerlane::gpu
