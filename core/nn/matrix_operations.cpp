#include "core/nn/matrix_operations.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "core/device/activity.h"
#include "core/device/devices.h"
#include "core/kernels/cuda/gpu_product.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {
namespace {

/// Anything else is left to LibTorch, to compute or to refuse in its own words.
bool suitsProduct(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                  Product::RowIs rowIs) {
    const at::Tensor& matrix = weight.peek();
    const at::ScalarType dtype = matrix.scalar_type();
    const bool rowIsOutput = rowIs == Product::RowIs::Output;
    const bool wantsGradients =
        at::GradMode::is_enabled() &&
        (input.requires_grad() || matrix.requires_grad() || (bias.defined() && bias.requires_grad()));
    const bool isAtHand = matrix.device() == input.device() && !input.is_meta() &&
                          (input.is_cpu() || (rowIsOutput && matrix.is_contiguous()));
    return (weight.stored() != nullptr || isAtHand) && !wantsGradients &&
           (dtype == at::kFloat || dtype == at::kBFloat16 || dtype == at::kHalf) &&
           input.scalar_type() == dtype && input.dim() > 0 &&
           input.size(-1) == matrix.size(rowIsOutput ? 1 : 0) && input.numel() > 0 && matrix.numel() > 0;
}

}  // namespace

at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs) {
    const bool rowIsOutput = rowIs == Product::RowIs::Output;
    if (!suitsProduct(input, weight, bias, rowIs)) {
        // Moving a tensor between devices may compact it, and the product's path depends on its strides.
        return at::linear(input.contiguous(), rowIsOutput ? weight.get() : weight.get().t(), bias);
    }
    const StoredMatrix* stored = weight.stored();
    if (stored == nullptr && !input.is_cpu()) return gpu::multiply(input, {weight.get()}, bias);

    const int64_t outputs = weight.peek().size(rowIsOutput ? 0 : 1);
    const at::Tensor tokens = input.reshape({-1, input.size(-1)});
    const std::unique_ptr<StoredMatrix> onGpu = stored != nullptr ? stored->forGpu(tokens.size(0)) : nullptr;
    if (onGpu) stored = onGpu.get();
    const c10::Device device = onGpu ? onGpu->device() : input.device();
    const auto product = Product::start(moveTensor(tokens, device),
                                        {outputs, rowIs, stored != nullptr ? stored->encoding() : Encoding(),
                                         stored != nullptr && stored->wantsExactProducts()},
                                        onGpu ? moveTensor(bias, device) : bias);
    if (onGpu) {
        onGpu->forEachSlice([&](int64_t firstRow, const WeightRows& whole) {
            const ActivityScope computing(Activity::Compute, device);
            product->add(firstRow, whole);
        });
    } else if (stored != nullptr) {
        stored->forEachSlice(
            [&](int64_t firstRow, const WeightRows& slice) { product->add(firstRow, slice); });
    } else {
        product->add(0, {weight.get().contiguous()});
    }
    at::DimVector shape(input.sizes());
    shape.back() = outputs;
    return moveTensor(product->finish(), input.device()).view(shape);
}

ModuleDemands demandsOfInputRows(const Weight& weight) {
    const int64_t inputs = weight.peek().size(0);
    const int64_t outputs = weight.peek().size(1);
    const int64_t output = outputs * weight.peek().element_size();
    // The CPU sums in float32, from a copy of the input that goes before the sums are narrowed.
    const int64_t narrowed = output < 4 * outputs ? output : 0;
    return {.inputBytes = inputs * weight.peek().element_size(),
            .outputBytes = output,
            .cpuWorkingBytes = 4 * outputs + std::max(4 * inputs, narrowed),
            .gpuWorkingBytes = output,
            .operators = 3,
            .takesRows = true,
            .rowsAreInputs = true};
}

at::Tensor lookUp(const Weight& table, const at::Tensor& indices) {
    if (table.stored() == nullptr) return at::embedding(table.get(), indices);
    at::DimVector shape(indices.sizes());
    shape.push_back(table.peek().size(1));
    return table.stored()->gather(indices.reshape(-1)).widened(table.peek().scalar_type()).view(shape);
}

}  // namespace layerlane
