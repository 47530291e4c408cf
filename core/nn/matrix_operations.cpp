#include "core/nn/matrix_operations.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "core/kernels/cpu/threads.h"
#include "core/kernels/cuda/gpu_product.h"
#include "core/nn/layers.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {
namespace {

/// Anything else is left to LibTorch, to compute or to refuse in its own words.
bool suitsProduct(const at::Tensor& input, const Weight& weight, const at::Tensor& bias, int64_t inputs,
                  bool isScaled = false) {
    const at::Tensor& matrix = weight.peek();
    // An 8-bit matrix that comes with scales suits any input.
    const at::ScalarType dtype = isScaled ? input.scalar_type() : matrix.scalar_type();
    const bool wantsGradients =
        at::GradMode::is_enabled() &&
        (input.requires_grad() || matrix.requires_grad() || (bias.defined() && bias.requires_grad()));
    return (weight.stored() != nullptr || (matrix.device() == input.device() && !input.is_meta() &&
                                           (isScaled || input.is_cpu() || matrix.is_contiguous()))) &&
           !wantsGradients && (dtype == at::kFloat || dtype == at::kBFloat16 || dtype == at::kHalf) &&
           input.scalar_type() == dtype && input.dim() > 0 && input.size(-1) == inputs && input.numel() > 0 &&
           matrix.numel() > 0;
}

/// `feed` hands each slice of the weight on to the product.
at::Tensor runProduct(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                      Product::RowIs rowIs,
                      c10::function_ref<void(Product&, int64_t firstRow, const WeightRows& slice)> feed) {
    const int64_t outputs = weight.peek().size(rowIs == Product::RowIs::Output ? 0 : 1);
    const auto product = Product::start(input.reshape({-1, input.size(-1)}), outputs, bias, rowIs);
    if (const StoredMatrix* stored = weight.stored()) {
        stored->forEachSlice(
            [&](int64_t firstRow, const WeightRows& slice) { feed(*product, firstRow, slice); });
    } else {
        feed(*product, 0, {weight.get().contiguous()});
    }
    at::DimVector shape(input.sizes());
    shape.back() = outputs;
    return product->finish().view(shape);
}

/// A GPU takes a matrix whole. `scaled` has the scales of one that its checkpoint holds in 8 bits.
at::Tensor multiplyOnGpu(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                         gpu::Matrix scaled = {}) {
    if (weight.stored() == nullptr) {
        scaled.values = weight.get().contiguous();
        return gpu::multiply(input, scaled, bias);
    }
    at::Tensor output;
    weight.stored()->forEachSlice([&](int64_t /*firstRow*/, const WeightRows& whole) {
        scaled.values = whole.values.contiguous();
        if (whole.scales.defined()) scaled.scales = whole.scales;
        output = gpu::multiply(input, std::exchange(scaled, {}), bias);
    });
    return output;
}

/// Rows of an FP8 matrix as the float32 that they stand for.
at::Tensor widenBlocks(const at::Tensor& values, int64_t firstRow, const at::Tensor& scales,
                       const ScaledBlocks& blocks) {
    const int64_t rows = values.size(0);
    const int64_t width = values.size(1);
    at::Tensor wide;
    if (values.is_cpu()) {
        // LibTorch converts this type one element at a time.
        wide = at::empty({rows, width}, at::kFloat);
        const simd::Matrix narrow = asMatrix(values);
        const simd::Output out{wide.mutable_data_ptr<float>(), width};
        shareOut(rows, simd::stripRows, values.numel(), [&](int64_t row, int64_t count) {
            simd::widen(narrow.part(row, count, 0, width), {out[row], width});
        });
    } else {
        wide = values.to(at::kFloat);
    }
    const at::Tensor blockOfRow =
        at::arange(firstRow, firstRow + rows, scales.options().dtype(at::kLong)).floor_divide(blocks.rows);
    const at::Tensor ofRows = scales.index_select(0, blockOfRow);
    const int64_t whole = width / blocks.columns;
    wide.as_strided({rows, whole, blocks.columns}, {width, blocks.columns, 1})
        .mul_(ofRows.narrow(1, 0, whole).unsqueeze(2));
    if (whole < ofRows.size(1)) wide.slice(1, whole * blocks.columns).mul_(ofRows.slice(1, whole));
    return wide;
}

}  // namespace

at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs) {
    const bool rowIsOutput = rowIs == Product::RowIs::Output;
    const int64_t inputs = weight.peek().size(rowIsOutput ? 1 : 0);
    const bool suits = suitsProduct(input, weight, bias, inputs);
    if (suits && rowIsOutput && !input.is_cpu()) return multiplyOnGpu(input, weight, bias);
    if (!suits || (!input.is_cpu() && weight.stored() == nullptr)) {
        // Moving a tensor between devices may compact it, and the product's path depends on its strides.
        return at::linear(input.contiguous(), rowIsOutput ? weight.get() : weight.get().t(), bias);
    }
    return runProduct(
        input, weight, bias, rowIs,
        [](Product& product, int64_t firstRow, const WeightRows& slice) { product.add(firstRow, slice); });
}

at::Tensor multiplyRowScaled(const at::Tensor& input, const Weight& weight, const at::Tensor& scales,
                             const at::Tensor& bias) {
    if (!suitsProduct(input, weight, bias, weight.peek().size(1), /*isScaled=*/true))
        return at::linear(input.contiguous(), WeightRows{weight.get(), scales}.widened(input.scalar_type()),
                          bias);
    if (!input.is_cpu()) return multiplyOnGpu(input, weight, bias, {.scales = scales.contiguous()});
    return runProduct(input, weight, bias, Product::RowIs::Output,
                      [&](Product& product, int64_t firstRow, const WeightRows& slice) {
                          product.add(firstRow,
                                      {slice.values, scales.narrow(0, firstRow, slice.values.size(0))});
                      });
}

at::Tensor multiplyBlockScaled(const at::Tensor& input, const Weight& weight, const at::Tensor& scales,
                               const ScaledBlocks& blocks, const at::Tensor& bias) {
    const int64_t inputs = weight.peek().size(1);
    if (!suitsProduct(input, weight, bias, inputs, /*isScaled=*/true)) {
        return at::linear(input.contiguous(),
                          widenBlocks(weight.get().contiguous(), 0, scales, blocks).to(input.scalar_type()),
                          bias);
    }
    if (!input.is_cpu()) {
        return multiplyOnGpu(input, weight, bias,
                             {.scales = scales.to(at::kFloat).contiguous(),
                              .blockRows = blocks.rows,
                              .blockColumns = blocks.columns < inputs ? blocks.columns : 0});
    }
    const int64_t tileRows = sliceRows(inputs);
    return runProduct(input, weight, bias, Product::RowIs::Output,
                      [&](Product& product, int64_t firstRow, const WeightRows& slice) {
                          for (int64_t row = 0; row < slice.values.size(0); row += tileRows)
                              product.add(firstRow + row,
                                          {widenBlocks(slice.values.slice(0, row, row + tileRows),
                                                       firstRow + row, scales, blocks)});
                      });
}

at::Tensor lookUp(const Weight& table, const at::Tensor& indices) {
    if (table.stored() == nullptr) return at::embedding(table.get(), indices);
    at::DimVector shape(indices.sizes());
    shape.push_back(table.peek().size(1));
    return table.stored()->gather(indices.reshape(-1)).widened(table.peek().scalar_type()).view(shape);
}

}  // namespace layerlane
