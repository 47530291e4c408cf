#include "core/kernels/cuda/gated_product.h"

#include <ATen/ATen.h>

#include "core/kernels/single_steps.h"

namespace layerlane::gpu {
namespace {

/// A view where the strides allow one.
at::Tensor asVectors(const at::Tensor& tensor) {
    return tensor.defined() ? tensor.reshape({-1, tensor.size(-1)}) : tensor;
}

StridedRows stridedRowsOf(const at::Tensor& vectors) {
    return vectors.defined() ? StridedRows{addressOf(vectors), vectors.stride(0), vectors.stride(1)}
                             : StridedRows{};
}

}  // namespace

at::Tensor curveOf(const at::Tensor& input, const Gating& gating) {
    switch (gating.curve) {
    case Curve::Silu:
        return at::silu(input);
    case Curve::ErfGelu:
        return at::gelu(input);
    case Curve::TanhGelu:
        return at::gelu(input, "tanh");
    case Curve::SteepSigmoid:
        return (input * gating.steepness).sigmoid_().mul_(input);
    case Curve::SquaredRelu:
        return at::relu(input).square_();
    case Curve::None:
        break;
    }
    return input;
}

KernelName GatingCall::name() const {
    return {"activation", "GatingArguments", {codecOf(gate.scalar_type())}};
}

at::Tensor GatingCall::launch(Launcher launcher) const {
    const at::Tensor gates = asVectors(gate);
    const at::Tensor ups = asVectors(up);
    at::Tensor output = at::empty(gate.sizes(), gate.options());
    Arguments arguments{gating,
                        stridedRowsOf(gates),
                        stridedRowsOf(ups),
                        addressOf(output),
                        static_cast<int>(gates.size(0)),
                        static_cast<int>(gates.size(1))};
    launcher(gates.size(0) * dividedUp(gates.size(1), gatedRun) * warpThreads, &arguments);
    return output;
}

at::Tensor GatingCall::plain() const {
    const bool isLimited = gating.limit > 0;
    const at::Tensor gates = asVectors(isLimited ? gate.clamp_max(gating.limit) : gate).contiguous();
    at::Tensor active =
        tokenwise(gates, [&](const at::Tensor& some) { return curveOf(some, gating); }).view(gate.sizes());
    if (!up.defined()) return active;
    return active.mul_((isLimited ? up.clamp(-gating.limit, gating.limit) : up) + gating.upOffset);
}

GatingCall GatingCall::trial(c10::Device device) const {
    const Seeded seeded(device);
    return {gating, seeded({3, 300}, gate.scalar_type()) * 8, seeded({3, 300}, gate.scalar_type()) * 8};
}

InnerWeights InnerWeights::ofJoined(const Gating& gating, const LinearWeights& both, bool isInterleaved) {
    const int64_t rows = isInterleaved ? both.outputs() - 1 : both.outputs() / 2;
    return {gating, both.someOutputs(0, rows), both.someOutputs(both.outputs() - rows, rows),
            isInterleaved ? 2 : 1};
}

InnerShape InnerWeights::shape() const {
    const auto apart = static_cast<int>(step);
    return {gating, dividedUp(static_cast<int>(gate.outputs()), apart), apart, hasUp()};
}

bool InnerWeights::suitsKernelFor(at::ScalarType dtype, int64_t tokens) const {
    return gating.curve != Curve::None && gate.suitsKernelFor(dtype, tokens) &&
           (!hasUp() || (up.rowsAreInputs == gate.rowsAreInputs &&
                         up.variantFor(dtype).weights == gate.variantFor(dtype).weights));
}

Variant InnerWeights::variantFor(at::ScalarType dtype) const {
    Variant variant = gate.variantFor(dtype);
    variant.isAligned = variant.isAligned && (!hasUp() || up.variantFor(dtype).isAligned);
    return variant;
}

InnerWeights InnerWeights::trial(c10::Device device) const {
    return {gating, gate.trial(device), hasUp() ? up.trial(device) : up, step};
}

KernelOperands GatedProductCall::operands() {
    KernelOperands all{{&input}};
    all.read.append(weights.gate.tensors());
    all.read.append(weights.up.tensors());
    return all;
}

KernelName GatedProductCall::name() const {
    return {"gated product", "GatedProductArguments",
            withRoomFor(input, weights.variantFor(input.scalar_type()))};
}

at::Tensor GatedProductCall::launch(Launcher launcher) const {
    const Variant variant = name().variant;
    const InnerShape shape = weights.shape();
    at::Tensor output = outputFor(input, shape.inner);
    Arguments arguments{shape,
                        weights.gate.projection(),
                        weights.upProjection(),
                        addressOf(input),
                        addressOf(output),
                        static_cast<int>(tokensOf(input))};
    launcher(threadsFor(variant, shape.inner, dividedUp(arguments.tokens, variant.atOnce)), &arguments);
    return output;
}

at::Tensor GatedProductCall::plain() const {
    const auto outputOf = [&](const LinearWeights& projection) {
        return ProductCall{input, projection}.plain().slice(-1, 0, projection.outputs(), weights.step);
    };
    return GatingCall{weights.gating, outputOf(weights.gate),
                      weights.hasUp() ? outputOf(weights.up) : at::Tensor()}
        .plain();
}

GatedProductCall GatedProductCall::trial(c10::Device device) const {
    const InnerWeights few = weights.trial(device);
    return {Seeded(device)({name().variant.atOnce, few.gate.inputs()}, input.scalar_type()), few};
}

}  // namespace layerlane::gpu
