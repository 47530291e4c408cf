#include "core/kernels/block_steps.h"

#include <ATen/ATen.h>

#include <optional>

#include "core/kernels/cpu/threads.h"
#include "core/kernels/cpu/vector_steps.h"
#include "core/kernels/single_steps.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {
namespace {

at::Tensor normaliseOnGpu(const at::Tensor& input, const std::optional<at::Tensor>& weight, double epsilon) {
    // The kernel's order of sums depends on the input's alignment, which moving a tensor may change.
    const bool isAligned = input.storage_offset() % 8 == 0;
    return std::get<0>(
        at::_fused_rms_norm(isAligned ? input : input.clone(), input.size(-1), weight, epsilon));
}

template <typename Bits>
void separatePairs(const at::Tensor& heads, int64_t headSize, const at::Tensor& output) {
    const auto* from = static_cast<const Bits*>(heads.const_data_ptr());
    auto* to = static_cast<Bits*>(output.mutable_data_ptr());
    shareOut(heads.numel() / headSize, 256, heads.numel(), [&](int64_t first, int64_t count) {
        for (int64_t start = first * headSize; start < (first + count) * headSize; start += headSize) {
            for (int64_t pair = 0; pair < headSize / 2; ++pair) {
                to[start + pair] = from[start + 2 * pair];
                to[start + headSize / 2 + pair] = from[start + 2 * pair + 1];
            }
        }
    });
}

/// Gives what `apply` makes of each vector along the last dimension.
at::Tensor forEachVector(const at::Tensor& input, c10::function_ref<void(const simd::VectorStep&)> apply) {
    const at::Tensor vectors = input.contiguous();
    at::Tensor output = at::empty(input.sizes(), input.options());
    const int64_t width = input.size(-1);
    const int64_t bytes = width * input.element_size();
    const Codec type = codecOf(input.scalar_type());
    const auto* const from = static_cast<const std::byte*>(vectors.const_data_ptr());
    auto* const to = static_cast<std::byte*>(output.mutable_data_ptr());
    shareOut(input.numel() / width, 16, input.numel(), [&](int64_t first, int64_t count) {
        for (int64_t row = first; row < first + count; ++row)
            apply({type, width, from + row * bytes, to + row * bytes});
    });
    return output;
}

}  // namespace

bool suitsVectorSteps(at::ScalarType dtype, int64_t size) {
    return (dtype == at::kFloat || dtype == at::kBFloat16) && size > 0 && size % simd::stepMultiple == 0;
}

bool suitsVectorSteps(const at::Tensor& tensor, int64_t size) {
    return tensor.is_cpu() && !tensor.requires_grad() && suitsVectorSteps(tensor.scalar_type(), size);
}

at::Tensor normalisedInFloat32(const at::Tensor& input, double epsilon) {
    const at::Tensor wide = input.to(at::kFloat);
    if (!wide.is_cpu()) return normaliseOnGpu(wide, std::nullopt, epsilon);
    const at::Tensor scale = tokenwise(wide, [&](const at::Tensor& vectors) {
        return at::rsqrt(vectors.pow(2).mean(-1, /*keepdim=*/true) + epsilon);
    });
    return wide * scale;
}

at::Tensor normalised(const at::Tensor& input, const at::Tensor& weight, double epsilon) {
    const bool isSameType = input.scalar_type() == weight.scalar_type();
    if (!input.is_cpu() && isSameType) return normaliseOnGpu(input, weight, epsilon);
    const int64_t width = weight.numel();
    if (!isSameType || !suitsVectorSteps(input, width) || !suitsVectorSteps(weight, width) ||
        input.size(-1) != width) {
        const at::Tensor scaled = normalisedInFloat32(input, epsilon).to(input.scalar_type());
        return weight * scaled;
    }
    const at::Tensor weights = weight.contiguous();
    return forEachVector(input, [&](const simd::VectorStep& step) {
        simd::normalise(step, weights.const_data_ptr(), static_cast<float>(epsilon));
    });
}

at::Tensor normalisedWide(const at::Tensor& input, const at::Tensor& weight, double epsilon, double offset) {
    // The fused kernel too rounds only its result.
    if (!input.is_cpu() && offset == 0 && (!weight.defined() || weight.dtype() == input.dtype()))
        return normaliseOnGpu(input, weight.defined() ? std::optional(weight) : std::nullopt, epsilon);
    if (!suitsVectorSteps(input, input.size(-1)) || (weight.defined() && weight.dtype() != input.dtype())) {
        const at::Tensor scaled = normalisedInFloat32(input, epsilon);
        return (weight.defined() ? scaled.mul_(weight.to(at::kFloat) + offset) : scaled).to(input.dtype());
    }
    const at::Tensor weights = weight.defined() ? weight.contiguous() : weight;
    return forEachVector(input, [&](const simd::VectorStep& step) {
        simd::normaliseWide(step, weights.defined() ? weights.const_data_ptr() : nullptr,
                            static_cast<float>(epsilon), static_cast<float>(offset));
    });
}

at::Tensor withPairsSeparated(const at::Tensor& heads, int64_t headSize) {
    if (!suitsVectorSteps(heads, headSize) || !heads.is_contiguous())
        return heads.reshape({-1, headSize / 2, 2}).transpose(1, 2).contiguous().view(heads.sizes());
    at::Tensor output = at::empty(heads.sizes(), heads.options());
    (heads.element_size() == 4 ? &separatePairs<float> : &separatePairs<at::BFloat16>)(heads, headSize,
                                                                                       output);
    return output;
}

}  // namespace layerlane
