#include "core/kernels/cuda/gpu_product.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>
#include <bit>

#include "core/base/tile_sizes.h"

namespace layerlane::gpu {
namespace {

static_assert(gpuFewTokens == mostTokens);

/// cuBLAS's tensor cores overtake our kernel sooner where there is nothing to widen.
constexpr int64_t fewTokensOfSameType = 2;
/// LibTorch's operators work on parts of this size, so that standing in for a kernel takes little memory.
constexpr int64_t plainPartElements = int64_t{1} << 19;

int64_t dividedUp(int64_t size, int64_t part) {
    return (size + part - 1) / part;
}

bool holdsAlignedPacks(const at::Tensor& tensor) {
    return tensor.size(-1) % packElements == 0 &&
           reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
}

MatrixArguments argumentsOf(const Matrix& matrix) {
    const bool isScaled = matrix.scales.defined();
    return {.weights = matrix.values.const_data_ptr(),
            .scales = isScaled ? matrix.scales.const_data_ptr<float>() : nullptr,
            .rows = static_cast<int>(matrix.values.size(0)),
            .width = static_cast<int>(matrix.values.size(1)),
            .firstRow = static_cast<int>(matrix.firstRow),
            .blockRows = static_cast<int>(matrix.blockRows),
            .scalesPerRow = isScaled ? static_cast<int>(matrix.scales.numel() / matrix.scales.size(0)) : 0};
}

Variant variantOf(const Matrix& matrix, at::ScalarType dtype) {
    return {.values = elementOf(dtype),
            .weights = elementOf(matrix.values.scalar_type()),
            .isAligned = holdsAlignedPacks(matrix.values),
            .blockColumns = static_cast<int>(matrix.blockColumns)};
}

/// The kernels take one scale for a pack. Published checkpoints have blocks of 128.
bool suitsKernels(const Matrix& matrix) {
    return matrix.blockColumns % packElements == 0;
}

at::Tensor widenedPlainly(const Matrix& matrix, at::ScalarType dtype) {
    if (!matrix.scales.defined()) return matrix.values.to(dtype);
    const int64_t width = matrix.values.size(1);
    const at::Tensor blockOfRow = at::arange(matrix.firstRow, matrix.firstRow + matrix.values.size(0),
                                             matrix.scales.options().dtype(at::kLong))
                                      .floor_divide(matrix.blockRows);
    at::Tensor scales = matrix.scales.view({matrix.scales.size(0), -1}).index_select(0, blockOfRow);
    if (matrix.blockColumns > 0)
        scales = scales.repeat_interleave(matrix.blockColumns, 1).narrow(1, 0, width);
    return matrix.values.to(at::kFloat).mul_(scales).to(dtype);
}

/// Multiplies by one part of the matrix after another, each in the input's dtype as `widen` gives it.
at::Tensor multiplyInParts(const at::Tensor& input, const Matrix& matrix, const at::Tensor& bias,
                           int64_t partElements, c10::function_ref<at::Tensor(const Matrix&)> widen) {
    const int64_t outputs = matrix.values.size(0);
    const int64_t partRows = sliceRows(matrix.values.size(1), partElements);
    if (partRows >= outputs) return at::linear(input, widen(matrix), bias);
    at::DimVector shape(input.sizes());
    shape.back() = outputs;
    at::Tensor output = at::empty(shape, input.options());
    for (int64_t row = 0; row < outputs; row += partRows) {
        const int64_t rows = std::min(partRows, outputs - row);
        output.narrow(-1, row, rows)
            .copy_(at::linear(input, widen(matrix.part(row, rows)),
                              bias.defined() ? bias.narrow(0, row, rows) : bias));
    }
    return output;
}

at::Tensor seededNumbers(c10::IntArrayRef shape, at::ScalarType dtype, double least, double most) {
    return at::empty(shape).uniform_(least, most, at::detail::createCPUGenerator(shape.front())).to(dtype);
}

/// An odd number of rows, each too long for a warp to take in one round.
Matrix trialMatrix(const Matrix& like, bool isAligned) {
    constexpr int64_t rows = 11;
    const int64_t width = isAligned ? 2312 : 2309;
    Matrix matrix{
        seededNumbers({rows, width}, like.values.scalar_type(), -100, 100), {}, 4, like.blockColumns};
    if (like.values.element_size() == 1) {
        const int64_t blocks = like.blockColumns > 0 ? dividedUp(width, like.blockColumns) : 1;
        matrix.scales = seededNumbers({dividedUp(rows, matrix.blockRows), blocks}, at::kFloat, 0.5, 2);
    }
    return matrix;
}

}  // namespace

Matrix Matrix::part(int64_t first, int64_t rows) const {
    return {values.narrow(0, first, rows), scales, blockRows, blockColumns, firstRow + first};
}

KernelName ProductCall::name() const {
    Variant variant = variantOf(matrix, input.scalar_type());
    variant.isAligned = variant.isAligned && holdsAlignedPacks(input);
    variant.tokens = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(input.numel() / input.size(-1))));
    return {"product", "ProductArguments", variant};
}

at::Tensor ProductCall::launch(Launcher launcher) const {
    at::DimVector shape(input.sizes());
    shape.back() = matrix.values.size(0);
    at::Tensor output = at::empty(shape, input.options());
    ProductArguments arguments{.matrix = argumentsOf(matrix),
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
                           [&](const Matrix& part) { return widenedPlainly(part, input.scalar_type()); });
}

ProductCall ProductCall::trial() const {
    const Variant variant = name().variant;
    const Matrix seeded = trialMatrix(matrix, variant.isAligned);
    return {seededNumbers({variant.tokens, seeded.values.size(1)}, input.scalar_type(), -1, 1), seeded,
            seededNumbers({seeded.values.size(0)}, input.scalar_type(), -1000, 1000)};
}

KernelName WideningCall::name() const {
    return {"widening", "WideningArguments", variantOf(matrix, dtype)};
}

at::Tensor WideningCall::launch(Launcher launcher) const {
    at::Tensor output = at::empty(matrix.values.sizes(), matrix.values.options().dtype(dtype));
    WideningArguments arguments{argumentsOf(matrix), output.mutable_data_ptr()};
    launcher(output.size(0) * dividedUp(output.size(1), packElements), &arguments);
    return output;
}

at::Tensor WideningCall::plain() const {
    at::Tensor output = at::empty(matrix.values.sizes(), matrix.values.options().dtype(dtype));
    const int64_t partRows = sliceRows(output.size(1), plainPartElements);
    for (int64_t row = 0; row < output.size(0); row += partRows) {
        const int64_t rows = std::min(partRows, output.size(0) - row);
        output.narrow(0, row, rows).copy_(widenedPlainly(matrix.part(row, rows), dtype));
    }
    return output;
}

WideningCall WideningCall::trial() const {
    return {trialMatrix(matrix, name().variant.isAligned), dtype};
}

at::Tensor multiply(const at::Tensor& input, const Matrix& matrix, const at::Tensor& bias) {
    const at::ScalarType dtype = input.scalar_type();
    // Moving a tensor between devices may compact it, and cuBLAS's path depends on its strides.
    ProductCall call{input.contiguous(), matrix, bias.defined() ? bias.to(dtype).contiguous() : bias};
    const bool isSameType = matrix.values.scalar_type() == dtype;
    if (input.numel() <= (isSameType ? fewTokensOfSameType : gpuFewTokens) * input.size(-1))
        return suitsKernels(matrix) ? compute(std::move(call)) : call.plain();
    if (isSameType) return call.plain();
    return multiplyInParts(call.input, matrix, call.bias, gpuTileElements, [&](const Matrix& tile) {
        const WideningCall widening{tile, dtype};
        return suitsKernels(tile) ? compute(widening) : widening.plain();
    });
}

}  // namespace layerlane::gpu
