#include "core/kernels/fused_attention.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "core/base/units.h"

namespace layerlane {
namespace {

/// Converted heads take at most this, or one head's worth. Cards that need them leave that much workspace
/// unused.
constexpr int64_t convertedHeadsBytes = 32 * mebibyte;

at::Tensor attendAsItStands(const AttentionCall& call) {
    return at::scaled_dot_product_attention(
        call.queries, call.keys, call.values, call.mask.defined() ? std::optional(call.mask) : std::nullopt,
        0, call.isCausal, call.scale, call.keys.size(headAxis) < call.queries.size(headAxis));
}

/// `count` heads, from `first` and `step` apart. A mask that is the same for all heads stays as it is.
at::Tensor someHeads(const at::Tensor& tensor, int64_t first, int64_t count, int64_t step) {
    if (!tensor.defined() || tensor.dim() < 3 || tensor.size(-3) == 1) return tensor;
    return tensor.slice(-3, first, first + (count - 1) * step + 1, step);
}

at::Tensor withPackedRows(const at::Tensor& tensor) {
    return !tensor.defined() || tensor.dim() == 0 || tensor.stride(-1) == 1 ? tensor : tensor.contiguous();
}

/// Pads each head with zeros, which add nothing to any score.
at::Tensor convertedForKernels(const at::Tensor& heads, at::ScalarType dtype, int64_t multiple) {
    const int64_t padding = (multiple - heads.size(-1) % multiple) % multiple;
    return withPackedRows(padding == 0 ? heads.to(dtype)
                                       : at::constant_pad_nd(heads.to(dtype), {0, padding}));
}

}  // namespace

at::Tensor attendFused(const AttentionCall& call) {
    const c10::Device device = call.queries.device();
    if (device.is_cpu()) return attendAsItStands(call);
    return attendFused(call, currentGpus()->attentionKernels(device.index()));
}

at::Tensor attendFused(const AttentionCall& call, const AttentionKernels& kernels) {
    const at::ScalarType given = call.queries.scalar_type();
    const at::ScalarType dtype = given == at::kBFloat16 && !kernels.takeBfloat16 ? at::kFloat : given;
    const int64_t multiple = kernels.headSizeMultiple;
    const int64_t size = call.queries.size(-1);
    const int64_t valueSize = call.values.size(-1);
    const bool converts = dtype != given || size % multiple != 0 || valueSize % multiple != 0;
    const int64_t keyHeads = call.keys.size(headAxis);
    const int64_t group = call.queries.size(headAxis) / keyHeads;
    const bool isMaskAdded = call.mask.defined() && call.mask.is_floating_point();
    const at::Tensor mask = withPackedRows(isMaskAdded ? call.mask.to(dtype) : call.mask);
    if (!converts && group == 1) {
        return attendAsItStands({withPackedRows(call.queries), withPackedRows(call.keys),
                                 withPackedRows(call.values), mask, call.isCausal, call.scale});
    }

    const int64_t batch = call.queries.size(0);
    const int64_t tokens = call.queries.size(2);
    const int64_t headBytes =
        8 * batch * (tokens + call.keys.size(2)) * (std::max(size, valueSize) + multiple);
    const int64_t atOnce =
        converts ? std::max<int64_t>(convertedHeadsBytes / std::max<int64_t>(headBytes, 1), 1) : keyHeads;
    const double scale = call.scale.value_or(1 / std::sqrt(static_cast<double>(size)));
    // Tokens lie before heads, as in what the fused kernels give.
    at::Tensor result =
        at::empty({batch, tokens, keyHeads * group, valueSize}, call.queries.options()).transpose(1, 2);
    for (int64_t first = 0; first < keyHeads; first += atOnce) {
        const int64_t count = std::min(atOnce, keyHeads - first);
        const at::Tensor keys = convertedForKernels(someHeads(call.keys, first, count, 1), dtype, multiple);
        const at::Tensor values =
            convertedForKernels(someHeads(call.values, first, count, 1), dtype, multiple);
        // Each call has one query head from the group of every key head.
        for (int64_t member = 0; member < group; ++member) {
            const auto own = [&](const at::Tensor& tensor) {
                return someHeads(tensor, first * group + member, count, group);
            };
            const at::Tensor queries = convertedForKernels(own(call.queries), dtype, multiple);
            own(result).copy_(attendAsItStands({queries, keys, values, own(mask), call.isCausal, scale})
                                  .narrow(-1, 0, valueSize));
        }
    }
    return result;
}

}  // namespace layerlane
