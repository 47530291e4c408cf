#pragma once

#include "core/checkpoint/quantisation/quantisation_config.h"
#include "core/kernels/product.h"
#include "core/nn/layers.h"

namespace layerlane {

/// A Linear whose matrix is a block of rows for each head, and which multiplies each head of its input by a
/// part of that head's block alone.
class HeadwiseLinear final : public Linear {
public:
    /// The rows of each block that one call uses, and whether they belong to its inputs or its outputs.
    struct Rows {
        int64_t first = 0;
        int64_t count = 0;
        Product::RowIs rowIs = Product::RowIs::Output;
    };

    /// `widest` is the most numbers in a head of any call's input or output.
    HeadwiseLinear(int64_t heads, int64_t rowsEach, int64_t columns, int64_t widest, at::ScalarType dtype,
                   std::string className = "Linear");
    /// Throws NotBuiltIn if the quantisation stores its matrix transposed. Call it once it has its path.
    void requireRowsIn(const QuantisationConfig& quantisation) const;

    /// Calls it, from [batch, tokens, heads, inputs] to [batch, tokens, heads, outputs].
    at::Tensor callWith(const Rows& rows, const at::Tensor& input) {
        return call({{input, Value::of(rows)}}).tensor();
    }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor onCpu(const at::Tensor& input, const Rows& rows) const;
    at::Tensor onGpu(const at::Tensor& input, const Rows& rows) const;

    const Weight& matrix_;
    int64_t heads_;
    int64_t rowsEach_;
    int64_t widest_;
};

}  // namespace layerlane
