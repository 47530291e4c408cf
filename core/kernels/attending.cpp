#include "core/kernels/attending.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <cstring>

#include "core/base/attention_sizes.h"
#include "core/device/devices.h"
#include "core/kernels/cuda/heads_call.h"
#include "core/kernels/cuda/token_attention.h"
#include "core/kernels/fused_attention.h"

namespace layerlane {
namespace {

/// For one token, LibTorch's copy takes far longer to set up than to do.
void copyToken(const at::Tensor& fresh, const at::Tensor& stored, int64_t row) {
    const int64_t itemBytes = fresh.element_size();
    const auto* from = static_cast<const std::byte*>(fresh.const_data_ptr());
    auto* to =
        static_cast<std::byte*>(stored.mutable_data_ptr()) + row * stored.stride(tokenAxis) * itemBytes;
    const c10::IntArrayRef sizes = fresh.sizes();
    const c10::IntArrayRef strides = fresh.strides();
    const int64_t headBytes = stored.stride(1) * itemBytes;
    for (int64_t sequence = 0; sequence < sizes[0]; ++sequence) {
        for (int64_t head = 0; head < sizes[1]; ++head, to += headBytes)
            std::memcpy(to, from + (sequence * strides[0] + head * strides[1]) * itemBytes,
                        sizes[3] * itemBytes);
    }
}

void storeRows(const at::Tensor& stored, int64_t past, const at::Tensor& fresh) {
    const int64_t tokens = fresh.size(tokenAxis);
    const int64_t row = past % stored.size(tokenAxis);
    if (tokens == 1 && fresh.is_cpu() && fresh.stride(3) == 1) return copyToken(fresh, stored, row);
    const int64_t beforeEnd = std::min(tokens, stored.size(tokenAxis) - row);
    stored.narrow(tokenAxis, row, beforeEnd).copy_(fresh.narrow(tokenAxis, 0, beforeEnd));
    if (beforeEnd < tokens)
        stored.narrow(tokenAxis, 0, tokens - beforeEnd).copy_(fresh.slice(tokenAxis, beforeEnd));
}

}  // namespace

at::Tensor HeadTensor::widened(at::ScalarType dtype) const {
    at::Tensor wide = numbers.to(dtype);
    if (scales.defined()) wide.unflatten(-1, {scales.size(-1), -1}).mul_(scales.unsqueeze(-1));
    return wide;
}

HeadTensor HeadTensor::inInt8(const at::Tensor& numbers) {
    constexpr double largest = 127;
    constexpr double smallestFloat16 = 0x1p-24;
    const at::Tensor groups = numbers.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true)
                                  .unflatten(-1, {-1, int8CacheGroup(numbers.size(-1))});
    const at::Tensor scales = groups.abs().amax(-1).div_(largest).clamp_min_(smallestFloat16).to(at::kHalf);
    return {groups.div_(scales.unsqueeze(-1)).round_().clamp_(-largest, largest).to(at::kChar).flatten(-2),
            scales};
}

void HeadTensor::store(int64_t past, const at::Tensor& fresh) const {
    if (!scales.defined()) return storePlainly(past, fresh);
    gpu::HeadsCall{.values = fresh.transpose(1, 2), .valueCache = *this, .past = past}.result();
}

void HeadTensor::storePlainly(int64_t past, const at::Tensor& fresh) const {
    const HeadTensor kept = scales.defined() ? inInt8(fresh) : HeadTensor{fresh};
    storeRows(numbers, past, kept.numbers);
    if (scales.defined()) storeRows(scales, past, kept.scales);
}

at::Tensor Attending::operator()(const at::Tensor& queries, const KeysAndValues& seen) const {
    const bool wantsGradients =
        at::GradMode::is_enabled() &&
        (queries.requires_grad() || seen.keys.numbers.requires_grad() || seen.values.numbers.requires_grad());
    if (!wantsGradients && gpu::TokenAttentionCall::isWanted(*this, queries, seen))
        return gpu::compute(gpu::TokenAttentionCall::of(*this, queries, seen)).flatten(2);
    const bool suitsLoops = queries.is_cpu() && queries.scalar_type() != at::kDouble && !wantsGradients;
    return (suitsLoops ? &attendOnCpu : &attendWithLibTorch)(*this, queries, seen)
        .reshape({queries.size(0), queries.size(1), -1});
}

at::Tensor Attending::withinEach(c10::IntArrayRef lengths, const at::Tensor& queries,
                                 const KeysAndValues& seen) const {
    at::Tensor result = at::empty({1, queries.size(1), queries.size(2) * queries.size(3)}, queries.options());
    int64_t first = 0;
    for (const int64_t length : lengths) {
        if (length == 0) continue;
        result.narrow(1, first, length)
            .copy_((*this)(queries.narrow(1, first, length),
                           {seen.keys.narrow(2, first, length), seen.values.narrow(2, first, length)}));
        first += length;
    }
    return result;
}

at::Tensor Attending::withinChunks(const at::Tensor& queries, const KeysAndValues& seen) const {
    if (seen.end <= window) return (*this)(queries, seen);
    const int64_t past = seen.end - queries.size(1);
    at::Tensor result = at::empty(queries.sizes(), queries.options()).flatten(2);
    const at::Tensor isReal = padding.defined() ? moveTensor(padding, at::kCPU).ne(0)
                                                : at::ones({queries.size(0), seen.end}, at::kBool);
    for (int64_t sequence = 0; sequence < queries.size(0); ++sequence) {
        const auto start = isReal[sequence].cumsum(0).eq(0).sum().item<int64_t>();
        for (int64_t first = past, end = 0; first < seen.end; first = end) {
            const int64_t chunkStart = first < start ? 0 : first - (first - start) % window;
            end = std::min(first < start ? start : chunkStart + window, seen.end);
            // What is in the window but before the chunk is hidden as padding is.
            Attending rules = *this;
            rules.padding = isReal.narrow(0, sequence, 1).narrow(1, 0, end).clone();
            rules.padding.narrow(1, 0, chunkStart).zero_();
            rules.padding = moveTensor(rules.padding, queries.device());
            const auto own = [&](const at::Tensor& tensor) {
                return tensor.narrow(0, sequence, 1).narrow(1, first - past, end - first);
            };
            own(result).copy_(rules(
                own(queries), {seen.keys.narrow(0, sequence, 1), seen.values.narrow(0, sequence, 1), end}));
        }
    }
    return result;
}

at::Tensor Attending::toChosen(const at::Tensor& chosen, const at::Tensor& queries,
                               const KeysAndValues& seen) const {
    const int64_t tokens = queries.size(1);
    at::Tensor result =
        at::empty({queries.size(0), tokens, queries.size(2) * resultSize(queries)}, queries.options());
    // Each query becomes a sequence of one token, with a copy of its own keys.
    Attending rules{.scoring = scoring, .isCausal = false, .sinks = sinks, .valueSize = valueSize};
    for (int64_t sequence = 0; sequence < queries.size(0); ++sequence) {
        for (int64_t first = 0; first < tokens; first += sparseQueries) {
            const auto own = [&](const at::Tensor& tensor) {
                return tensor[sequence].slice(0, first, first + sparseQueries);
            };
            const at::Tensor rows = own(chosen).clamp_min(0);
            const auto gathered = [&](const at::Tensor& all) {
                if (!all.defined()) return all;
                return all[sequence]
                    .index_select(1, rows.flatten())
                    .unflatten(1, rows.sizes())
                    .transpose(0, 1);
            };
            const HeadTensor keys{gathered(seen.keys.numbers), gathered(seen.keys.scales)};
            const HeadTensor values =
                seen.values.numbers.is_same(seen.keys.numbers)
                    ? keys
                    : HeadTensor{gathered(seen.values.numbers), gathered(seen.values.scales)};
            rules.padding = own(chosen).ge(0);
            own(result).copy_(rules(own(queries).unsqueeze(1), {keys, values}).squeeze(1));
        }
    }
    return result;
}

}  // namespace layerlane
