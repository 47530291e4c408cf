#pragma once

#include "core/kernels/cuda/gpu_product.h"

namespace layerlane::gpu {

/// The curve alone, by LibTorch's operators.
at::Tensor curveOf(const at::Tensor& input, const Gating& gating);

/// The gated activation of an MLP, in one pass.
struct GatingCall {
    using Arguments = GatingArguments;

    Gating gating;
    /// Of one shape. Without `up`, the curve alone is applied.
    at::Tensor gate;
    at::Tensor up;

    KernelOperands operands() { return {{&gate, &up}}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    GatingCall trial(c10::Device device) const;
};

/// What makes the inner activations of an MLP.
struct InnerWeights {
    Gating gating;
    LinearWeights gate;
    /// Its matrix is undefined in an MLP that has no gate, whose only projection is then the other.
    LinearWeights up;
    /// As InnerShape::step.
    int64_t step = 1;

    /// From one projection whose rows are those of both: the gate's first, or each in turn.
    static InnerWeights ofJoined(const Gating& gating, const LinearWeights& both, bool isInterleaved);

    bool hasUp() const { return up.matrix.values.defined(); }
    InnerShape shape() const;
    /// Whether one kernel can take both, with the result that each would have alone.
    bool suitsKernelFor(at::ScalarType dtype, int64_t tokens) const;
    Variant variantFor(at::ScalarType dtype) const;
    Projection upProjection() const { return hasUp() ? up.projection() : Projection{}; }
    InnerWeights trial(c10::Device device) const;
};

/// Both projections and their gating, in one launch.
struct GatedProductCall {
    using Arguments = GatedProductArguments;

    /// Contiguous.
    at::Tensor input;
    InnerWeights weights;

    KernelOperands operands();
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    GatedProductCall trial(c10::Device device) const;
};

}  // namespace layerlane::gpu
