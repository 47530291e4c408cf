#include "core/nn/matrix_operations.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "core/device/activity.h"
#include "core/device/devices.h"
#include "core/kernels/block_steps.h"
#include "core/nn/layers.h"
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

at::Tensor multiplyOnGpu(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                         Product::RowIs rowIs, int64_t interleavedHeadSize) {
    if (weight.stored() == nullptr) return gpu::multiply(input, {{weight.get()}, bias}, interleavedHeadSize);
    at::Tensor output;
    weight.stored()->forEachSlice([&](int64_t /*firstRow*/, const WeightRows& whole) {
        const bool rowsAreInputs = rowIs == Product::RowIs::Input || storesTranspose(whole.encoding.codec);
        output = gpu::multiply(input, {whole, bias, rowsAreInputs}, interleavedHeadSize);
    });
    return output;
}

/// For an input on the CPU. The plan may still send the product to a GPU.
at::Tensor multiplyInSlices(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                            Product::RowIs rowIs) {
    const StoredMatrix* stored = weight.stored();
    const int64_t outputs = weight.peek().size(rowIs == Product::RowIs::Output ? 0 : 1);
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

}  // namespace

at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs, int64_t interleavedHeadSize) {
    const bool suits = suitsProduct(input, weight, bias, rowIs);
    if (suits && !input.is_cpu()) return multiplyOnGpu(input, weight, bias, rowIs, interleavedHeadSize);
    // Moving a tensor between devices may compact it, and the path of LibTorch's product depends on its
    // strides.
    const at::Tensor output =
        suits ? multiplyInSlices(input, weight, bias, rowIs)
              : at::linear(input.contiguous(),
                           rowIs == Product::RowIs::Output ? weight.get() : weight.get().t(), bias);
    return interleavedHeadSize > 0 ? withPairsSeparated(output, interleavedHeadSize) : output;
}

std::optional<gpu::LinearWeights> unwatchedWeights(const Module& module, const at::Tensor& input) {
    const auto* linear = dynamic_cast<const Linear*>(&module);
    if (linear == nullptr || !linear->hooks().mayBeSkipped(input.device()) || linear->update() ||
        linear->interleavesHeads())
        return std::nullopt;
    const auto isAtHand = [&](const at::Tensor& tensor) {
        return tensor.device() == input.device() && tensor.is_contiguous() && !tensor.requires_grad();
    };
    const std::vector<Weight*> weights = linear->weights();
    const Weight& weight = *weights.front();
    const WeightRows* resident = weight.stored() != nullptr ? weight.stored()->resident() : nullptr;
    gpu::LinearWeights own{resident != nullptr ? *resident : WeightRows{weight.peek()},
                           weights.size() > 1 ? weights[1]->peek() : at::Tensor()};
    if (weight.peek().scalar_type() != input.scalar_type() || !isAtHand(own.matrix.values) ||
        (own.bias.defined() && !isAtHand(own.bias)))
        return std::nullopt;
    return own;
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
