#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>

#include "core/base/tile_sizes.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {

/// One matrix product, input × weight + bias, in progress. Call start(), then add() with each slice of the
/// weight's rows in order, and then finish() once. So the weight never has to be in memory whole.
///
/// If the slices start at multiples of sliceRows(), the result is bit for bit that of adding the whole weight
/// at once.
class Product {
public:
    /// The weight's layout: [outputs, inputs] for Output, as in a Linear, and [inputs, outputs] for Input, as
    /// in a Conv1D.
    enum class RowIs : uint8_t { Output, Input };

    /// What a product must know of its weight before the first slice.
    struct Operand {
        int64_t outputs = 0;
        RowIs rowIs = RowIs::Output;
        Encoding encoding;
        /// Forbids rounding the input to 8 bits; see roundsInputs().
        bool isExact = false;
    };

    /// Chooses a kernel for the weight's encoding, and the input's device, dtype and number of tokens.
    /// `input` is [tokens, inputs], and `bias` is [outputs] or undefined. On a GPU, the weight must be added
    /// as one slice.
    static std::unique_ptr<Product> start(const at::Tensor& input, const Operand& weight,
                                          const at::Tensor& bias);

    Product() = default;
    virtual ~Product() = default;
    Product(const Product&) = delete;
    Product& operator=(const Product&) = delete;

    /// Multiplies by the rows from `firstRow` on, counted as WeightRows::values has them. `slice` is not used
    /// after this returns.
    virtual void add(int64_t firstRow, const WeightRows& slice) = 0;
    /// Returns the result, as [tokens, outputs] in the input's dtype.
    virtual at::Tensor finish() = 0;
};

// The implementations that start() chooses from. They take the same arguments.

/// Our CPU kernel for RowIs::Output. It converts the weight to float32 in registers or in small tiles.
std::unique_ptr<Product> startDotProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias);
/// Our CPU kernel for RowIs::Input, which adds up the weight's rows, each scaled by one input.
std::unique_ptr<Product> startSumOfRows(const at::Tensor& input, int64_t outputs, const at::Tensor& bias);
/// Our CPU kernel for RowIs::Output in one of GGUF's types, which rounds the input to 8 bits. Without AVX2,
/// it is startDotProduct().
std::unique_ptr<Product> startRoundedProduct(const at::Tensor& input, int64_t outputs,
                                             const at::Tensor& bias);
/// LibTorch's product on the CPU, for RowIs::Output. The weight is converted to the input's dtype in tiles of
/// about `tileElements` elements.
std::unique_ptr<Product> startTiledProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias,
                                           int64_t tileElements);

}  // namespace layerlane
