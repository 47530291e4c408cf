#include "core/kernels/cuda/gpu_product.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>
#include <bit>

#include "core/base/tile_sizes.h"
#include "core/kernels/single_steps.h"

namespace layerlane::gpu {
namespace {

static_assert(gpuFewTokens == mostTokens);

/// plain() works in parts of this size, so that standing in for a kernel takes little memory.
constexpr int64_t plainPartElements = int64_t{1} << 19;

int64_t dividedUp(int64_t size, int64_t part) {
    return (size + part - 1) / part;
}

bool holdsAlignedPacks(const at::Tensor& tensor) {
    return tensor.size(-1) % packElements == 0 &&
           reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
}

Variant variantOf(const WeightRows& matrix, at::ScalarType dtype) {
    Variant variant{codecOf(dtype), matrix.format()};
    variant.weights.scaleOffset = 0;
    variant.isAligned = !isOneNumberEach(variant.weights.codec) || holdsAlignedPacks(matrix.values);
    return variant;
}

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

/// Multiplies by one part of the matrix after another, each in the input's dtype as `widen` gives it.
at::Tensor multiplyInParts(const at::Tensor& input, const WeightRows& matrix, const at::Tensor& bias,
                           int64_t partElements, c10::function_ref<at::Tensor(const WeightRows&)> widen) {
    const int64_t outputs = matrix.rows();
    const int64_t partRows = sliceRows(matrix.columns(), partElements);
    if (partRows >= outputs) return at::linear(input, widen(matrix), bias);
    at::DimVector shape(input.sizes());
    shape.back() = outputs;
    at::Tensor output = at::empty(shape, input.options());
    for (int64_t row = 0; row < outputs; row += partRows) {
        const int64_t rows = std::min(partRows, outputs - row);
        output.narrow(-1, row, rows)
            .copy_(at::linear(input, widen(matrix.narrow(row, rows)),
                              bias.defined() ? bias.narrow(0, row, rows) : bias));
    }
    return output;
}

/// With our kernel, in which a token's result does not depend on the others.
at::Tensor multiplyFewAtATime(const ProductCall& call) {
    std::vector<at::Tensor> outputs;
    for (const at::Tensor& tokens : call.input.view({-1, call.input.size(-1)}).split(gpuFewTokens))
        outputs.push_back(compute(ProductCall{tokens, call.matrix, call.bias}));
    at::DimVector shape(call.input.sizes());
    shape.back() = call.matrix.rows();
    return (outputs.size() == 1 ? outputs.front() : at::cat(outputs)).view(shape);
}

/// A kernel is tried on an odd number of the rows that it is first wanted for.
WeightRows trialRows(const WeightRows& matrix) {
    return matrix.narrow(0, std::min<int64_t>(matrix.values.size(0), 11));
}

}  // namespace

KernelName ProductCall::name() const {
    Variant variant = variantOf(matrix, input.scalar_type());
    variant.isAligned = variant.isAligned && holdsAlignedPacks(input);
    variant.tokens = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(input.numel() / input.size(-1))));
    return {"product", "ProductArguments", variant};
}

at::Tensor ProductCall::launch(Launcher launcher) const {
    at::DimVector shape(input.sizes());
    shape.back() = matrix.rows();
    at::Tensor output = at::empty(shape, input.options());
    ProductArguments arguments{.matrix = matrix.planes(),
                               .input = input.const_data_ptr(),
                               .bias = bias.defined() ? bias.const_data_ptr() : nullptr,
                               .output = output.mutable_data_ptr(),
                               .tokens = static_cast<int>(input.numel() / input.size(-1))};
    launcher(dividedUp(shape.back(), rowsPerWarp) * warpThreads, &arguments);
    return output;
}

at::Tensor ProductCall::plain() const {
    if (matrix.values.scalar_type() == input.scalar_type()) return at::linear(input, matrix.values, bias);
    return multiplyInParts(input, matrix, bias, plainPartElements,
                           [&](const WeightRows& part) { return widenedPlainly(part, input.scalar_type()); });
}

ProductCall ProductCall::trial() const {
    const WeightRows rows = trialRows(matrix);
    const at::Tensor seeded =
        at::empty({name().variant.tokens, input.size(-1)}).uniform_(-1, 1, at::detail::createCPUGenerator(1));
    return {seeded.to(input.scalar_type()), rows, bias.defined() ? bias.narrow(0, 0, rows.rows()) : bias};
}

KernelName WideningCall::name() const {
    return {"widening", "WideningArguments", variantOf(matrix, dtype)};
}

at::Tensor WideningCall::launch(Launcher launcher) const {
    at::Tensor output = at::empty({matrix.rows(), matrix.columns()}, matrix.values.options().dtype(dtype));
    WideningArguments arguments{matrix.planes(), output.mutable_data_ptr()};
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

WideningCall WideningCall::trial() const {
    return {trialRows(matrix), dtype};
}

at::Tensor multiply(const at::Tensor& input, const WeightRows& matrix, const at::Tensor& bias) {
    const at::ScalarType dtype = input.scalar_type();
    // Moving a tensor between devices may compact it, and cuBLAS's path depends on its strides.
    ProductCall call{input.contiguous(), matrix, bias.defined() ? bias.to(dtype).contiguous() : bias};
    // A packed matrix goes the way that it would unpacked, and so gives the same bits.
    const bool isPacked = matrix.encoding == packedEncoding;
    const bool isSameType = isPacked || matrix.values.scalar_type() == dtype;
    if (input.numel() <= (isSameType ? gpuFewTokensOfSameType : gpuFewTokens) * input.size(-1))
        return compute(std::move(call));
    if (SingleSteps::isOn()) return multiplyFewAtATime(call);
    if (isPacked) return at::linear(call.input, compute(WideningCall{matrix, dtype}), call.bias);
    if (isSameType) return call.plain();
    return multiplyInParts(call.input, matrix, call.bias, gpuTileElements,
                           [&](const WeightRows& tile) { return compute(WideningCall{tile, dtype}); });
}

}  // namespace layerlane::gpu
