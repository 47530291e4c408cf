#include "core/kernels/attending.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "core/base/tile_sizes.h"

namespace layerlane {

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

at::Tensor Attending::operator()(const at::Tensor& queries, const KeysAndValues& seen) const {
    const bool wantsGradients =
        at::GradMode::is_enabled() &&
        (queries.requires_grad() || seen.keys.numbers.requires_grad() || seen.values.numbers.requires_grad());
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

}  // namespace layerlane
