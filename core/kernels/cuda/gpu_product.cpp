#include "core/kernels/cuda/gpu_product.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <bit>

#include "core/base/tile_sizes.h"
#include "core/kernels/block_steps.h"
#include "core/kernels/product.h"
#include "core/kernels/single_steps.h"

namespace layerlane::gpu {
namespace {

static_assert(gpuFewTokens == mostTokens && mostTokens >= mostCheckedTokens);

/// plain() works in parts of this size, so that standing in for a kernel takes little memory.
constexpr int plainPartElements = 1 << 19;

/// Without our kernel. LibTorch can widen a stored precision on the card; for the rest, only the CPU is left.
at::Tensor widenedPlainly(WeightRows matrix, at::ScalarType dtype) {
    if (matrix.values.is_cpu() || (isOneNumberEach(matrix.format().codec) && !matrix.sides.defined()))
        return matrix.widened(dtype);
    if (matrix.encoding == Encoding{.codec = matrix.encoding.codec, .scales = ScaleType::Float32}) {
        const at::Tensor scales = matrix.sides.view(at::kFloat).narrow(0, matrix.firstRow, matrix.rows());
        return matrix.values.to(at::kFloat).mul_(scales.unsqueeze(1)).to(dtype);
    }
    const c10::Device card = matrix.values.device();
    matrix.values = matrix.values.cpu();
    if (matrix.sides.defined()) matrix.sides = matrix.sides.cpu();
    return matrix.widened(dtype).to(card);
}

/// By LibTorch, with the matrix in the input's dtype as `widen` gives it. One whose rows are outputs is taken
/// in parts.
at::Tensor multiplyWidened(const at::Tensor& input, const LinearWeights& weights, int64_t partElements,
                           c10::function_ref<at::Tensor(const WeightRows&)> widen) {
    if (weights.rowsAreInputs) {
        const at::Tensor matrix = widen(weights.matrix).t();
        return tokenwise(input,
                         [&](const at::Tensor& tokens) { return at::linear(tokens, matrix, weights.bias); });
    }
    const int64_t outputs = weights.outputs();
    // A packed matrix goes the way that it would unpacked, and so gives the same bits.
    const bool staysWhole = !weights.matrix.encoding || weights.matrix.encoding == packedEncoding;
    const int64_t partRows = staysWhole ? outputs : sliceRows(weights.inputs(), partElements);
    if (partRows >= outputs) return at::linear(input, widen(weights.matrix), weights.bias);
    at::Tensor output = outputFor(input, outputs);
    for (int64_t row = 0; row < outputs; row += partRows) {
        const LinearWeights part = weights.someOutputs(row, std::min(partRows, outputs - row));
        output.narrow(-1, row, part.outputs()).copy_(at::linear(input, widen(part.matrix), part.bias));
    }
    return output;
}

/// As in the kernel, a token's result does not depend on the others.
at::Tensor multiplyOnCpu(const at::Tensor& input, const LinearWeights& weights) {
    const SingleSteps singleSteps;
    const auto product = (weights.rowsAreInputs ? &startSumOfRows : &startDotProduct)(
        input.view({-1, input.size(-1)}), weights.outputs(), weights.bias);
    product->add(0, weights.matrix);
    at::DimVector shape(input.sizes());
    shape.back() = weights.outputs();
    return product->finish().view(shape);
}

at::Tensor inOrderOfHeads(const at::Tensor& output, int64_t interleavedHeadSize) {
    return interleavedHeadSize > 0 ? withPairsSeparated(output, interleavedHeadSize) : output;
}

}  // namespace

LinearWeights LinearWeights::someOutputs(int64_t first, int64_t count) const {
    return {matrix.narrow(first, count), bias.defined() ? bias.narrow(0, first, count) : bias, false};
}

bool LinearWeights::suitsKernelFor(at::ScalarType dtype, int64_t tokens) const {
    const bool isSameType = matrix.encoding == packedEncoding || matrix.values.scalar_type() == dtype;
    if (isSameType && rowsAreInputs) return false;
    return SingleSteps::isOn() || tokens <= (isSameType ? gpuFewTokensOfSameType : gpuFewTokens);
}

Variant LinearWeights::variantFor(at::ScalarType dtype) const {
    Variant variant{.values = codecOf(dtype), .weights = matrix.format(), .rowsAreInputs = rowsAreInputs};
    variant.weights.scaleOffset = 0;
    if (rowsAreInputs) {
        variant.isAligned = matrix.rows() % packElements == 0;
    } else if (isOneNumberEach(variant.weights.codec) && !codec::scalesEachWeight(variant.weights)) {
        variant.isAligned = holdsAlignedPacks(matrix.values);
    } else {
        variant.isAligned = matrix.columns() % 32 == 0 &&
                            reinterpret_cast<uintptr_t>(matrix.values.const_data_ptr()) % 16 == 0;
    }
    return variant;
}

LinearWeights LinearWeights::trial(c10::Device device) const {
    // An odd number of outputs leaves half a tile.
    const int64_t rows = std::min<int64_t>(matrix.values.size(0), rowsAreInputs ? 16 : 11);
    LinearWeights few =
        rowsAreInputs ? LinearWeights{matrix.narrow(0, rows), bias, true} : someOutputs(0, rows);
    for (at::Tensor* tensor : few.tensors()) {
        if (tensor->defined()) *tensor = tensor->to(device);
    }
    return few;
}

Variant withRoomFor(const at::Tensor& input, Variant variant) {
    variant.isAligned =
        variant.isAligned && (variant.rowsAreInputs || holdsAlignedPacks(input.view({-1, input.size(-1)})));
    variant.atOnce = std::min(static_cast<int>(std::bit_ceil(static_cast<uint64_t>(tokensOf(input)))),
                              tileThreads(variant) / tileOutputs(variant));
    return variant;
}

int64_t threadsFor(const Variant& variant, int64_t outputs, int64_t groups) {
    return groups * dividedUp(outputs, tileOutputs(variant)) * tileThreads(variant);
}

at::Tensor outputFor(const at::Tensor& input, int64_t outputs) {
    at::DimVector shape(input.sizes());
    shape.back() = outputs;
    return at::empty(shape, input.options());
}

KernelName ProductCall::name() const {
    return {"product", "ProductArguments", withRoomFor(input, weights.variantFor(input.scalar_type()))};
}

at::Tensor ProductCall::launch(Launcher launcher) const {
    const Variant variant = name().variant;
    at::Tensor output = outputFor(input, weights.outputs());
    Arguments arguments{.projection = weights.projection(),
                        .input = addressOf(input),
                        .output = addressOf(output),
                        .tokens = static_cast<int>(tokensOf(input)),
                        .outputs = static_cast<int>(weights.outputs()),
                        .interleavedHeadSize = static_cast<int>(interleavedHeadSize)};
    launcher(threadsFor(variant, arguments.outputs, dividedUp(arguments.tokens, variant.atOnce)), &arguments);
    return output;
}

at::Tensor ProductCall::plain() const {
    const auto widen = [&](const WeightRows& part) { return widenedPlainly(part, input.scalar_type()); };
    return inOrderOfHeads(input.is_cpu() ? multiplyOnCpu(input, weights)
                                         : multiplyWidened(input, weights, plainPartElements, widen),
                          interleavedHeadSize);
}

ProductCall ProductCall::trial(c10::Device device) const {
    const LinearWeights few = weights.trial(device);
    return {Seeded(device)({name().variant.atOnce, few.inputs()}, input.scalar_type()), few};
}

KernelName WideningCall::name() const {
    Variant variant = LinearWeights{matrix, {}, false}.variantFor(dtype);
    // It writes single packs, and the rows of every other encoding have whole ones.
    variant.isAligned = variant.isAligned || !isOneNumberEach(variant.weights.codec);
    return {"widening", "WideningArguments", variant};
}

at::Tensor WideningCall::launch(Launcher launcher) const {
    at::Tensor output = at::empty({matrix.rows(), matrix.columns()}, matrix.values.options().dtype(dtype));
    Arguments arguments{matrix.planes(), addressOf(output)};
    if (output.numel() > 0) launcher(output.size(0) * dividedUp(output.size(1), packElements), &arguments);
    return output;
}

at::Tensor WideningCall::plain() const {
    at::Tensor output = at::empty({matrix.rows(), matrix.columns()}, matrix.values.options().dtype(dtype));
    const int64_t partRows = sliceRows(matrix.rowsInEach() * matrix.columns(), plainPartElements);
    for (int64_t row = 0; row < matrix.values.size(0); row += partRows) {
        const WeightRows part = matrix.narrow(row, std::min(partRows, matrix.values.size(0) - row));
        output.narrow(0, row * matrix.rowsInEach(), part.rows()).copy_(widenedPlainly(part, dtype));
    }
    return output;
}

WideningCall WideningCall::trial(c10::Device device) const {
    return {LinearWeights{matrix, {}, false}.trial(device).matrix, dtype};
}

at::Tensor multiply(const at::Tensor& input, LinearWeights weights, int64_t interleavedHeadSize) {
    const at::ScalarType dtype = input.scalar_type();
    if (weights.bias.defined()) weights.bias = weights.bias.to(dtype).contiguous();
    // Moving a tensor between devices may compact it, and cuBLAS's path depends on its strides.
    const at::Tensor tokens = input.contiguous();
    if (weights.suitsKernelFor(dtype, tokensOf(tokens)))
        return compute(ProductCall{tokens, std::move(weights), interleavedHeadSize});
    const auto widen = [dtype](const WeightRows& tile) {
        return tile.values.scalar_type() == dtype ? tile.values : compute(WideningCall{tile, dtype});
    };
    return inOrderOfHeads(multiplyWidened(tokens, weights, gpuTileElements, widen), interleavedHeadSize);
}

}  // namespace layerlane::gpu
