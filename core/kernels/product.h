#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>

#include "core/base/tile_sizes.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {

/// input × weight + bias, fed the weight a slice at a time and in order. Slices that start at multiples of
/// sliceRows() give the same result as the whole, bit for bit.
class Product {
public:
    /// What a row of the weight belongs to: an output in a Linear, an input in a Conv1D.
    enum class RowIs : uint8_t { Output, Input };

    /// `input` is [tokens, inputs], and `bias` may be undefined. A GPU takes the weight whole.
    static std::unique_ptr<Product> start(const at::Tensor& input, int64_t outputs, const at::Tensor& bias,
                                          RowIs rowIs);

    Product() = default;
    virtual ~Product() = default;
    Product(const Product&) = delete;
    Product& operator=(const Product&) = delete;

    virtual void add(int64_t firstRow, const WeightRows& slice) = 0;
    /// [tokens, outputs], in the input's dtype.
    virtual at::Tensor finish() = 0;
};

// The ways among which start() chooses.

/// Our own kernels, which widen the weight to float32 in registers or in small tiles.
std::unique_ptr<Product> startDotProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias);
std::unique_ptr<Product> startSumOfRows(const at::Tensor& input, int64_t outputs, const at::Tensor& bias);
/// LibTorch's product, on tiles of so many elements in the input's dtype.
std::unique_ptr<Product> startTiledProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias,
                                           Product::RowIs rowIs, int64_t tileElements);

}  // namespace layerlane
