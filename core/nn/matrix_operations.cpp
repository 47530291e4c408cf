#include "core/nn/matrix_operations.h"

#include <ATen/ATen.h>

#include "core/nn/stored_matrix.h"

namespace layerlane {
namespace {

/// Anything else is left to LibTorch, to compute or to refuse in its own words.
bool suitsProduct(const at::Tensor& input, const Weight& weight, const at::Tensor& bias, int64_t inputs) {
    const at::Tensor& matrix = weight.peek();
    const at::ScalarType dtype = matrix.scalar_type();
    const bool wantsGradients =
        at::GradMode::is_enabled() &&
        (input.requires_grad() || matrix.requires_grad() || (bias.defined() && bias.requires_grad()));
    return (weight.stored() != nullptr || (matrix.is_cpu() && input.is_cpu())) && !wantsGradients &&
           (dtype == at::kFloat || dtype == at::kBFloat16 || dtype == at::kHalf) &&
           input.scalar_type() == dtype && input.dim() > 0 && input.size(-1) == inputs && input.numel() > 0 &&
           matrix.numel() > 0;
}

}  // namespace

at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs) {
    const bool rowIsOutput = rowIs == Product::RowIs::Output;
    const int64_t inputs = weight.peek().size(rowIsOutput ? 1 : 0);
    const int64_t outputs = weight.peek().size(rowIsOutput ? 0 : 1);
    if (!suitsProduct(input, weight, bias, inputs)) {
        // Moving a tensor between devices may compact it, and the product's path depends on its strides.
        return at::linear(input.contiguous(), rowIsOutput ? weight.get() : weight.get().t(), bias);
    }
    const auto product = Product::start(input.reshape({-1, inputs}), outputs, bias, rowIs);
    if (const StoredMatrix* stored = weight.stored()) {
        stored->forEachSlice([&](int64_t firstRow, const Rows& slice) { product->add(firstRow, slice); });
    } else {
        product->add(0, {weight.get().contiguous()});
    }
    at::DimVector shape(input.sizes());
    shape.back() = outputs;
    return product->finish().view(shape);
}

at::Tensor lookUp(const Weight& table, const at::Tensor& indices) {
    if (table.stored() == nullptr) return at::embedding(table.get(), indices);
    at::DimVector shape(indices.sizes());
    shape.push_back(table.peek().size(1));
    return table.stored()->gather(indices.reshape(-1)).widened(table.peek().scalar_type()).view(shape);
}

}  // namespace layerlane
