#include "core/kernels/cuda/heads_call.h"

#include <ATen/ATen.h>

#include "core/base/tile_sizes.h"
#include "core/kernels/weight_rows.h"

namespace layerlane::gpu {
namespace {

HeadTransfer transferOf(const at::Tensor& heads, const CachedHeads& target, int64_t past, bool isTurned) {
    if (!heads.defined()) return {};
    return {headsOf(heads), target, static_cast<int>(heads.size(2)), static_cast<int>(past % target.room),
            isTurned};
}

}  // namespace

CachedHeads cachedHeadsOf(const HeadTensor& cache) {
    if (!cache.numbers.defined()) return {};
    const auto byToken = [](const at::Tensor& byHead) {
        Heads heads = headsOf(byHead);
        std::swap(heads.strides.token, heads.strides.head);
        return heads;
    };
    return {byToken(cache.numbers), byToken(cache.scales), static_cast<int>(cache.room())};
}

at::Tensor HeadsCall::result() const {
    const bool suits = (!rotation.heads.defined() || rotation.suitsKernels()) &&
                       (!keys.defined() || ofKeys().suitsKernels()) && suitsKernels(anyHeads()) &&
                       anyHeads().stride(3) == 1;
    return suits ? compute(*this) : plain();
}

KernelOperands HeadsCall::operands() {
    return {{&rotation.heads, &rotation.cosines, &rotation.sines, &keys, &values},
            {&keyCache.numbers, &keyCache.scales, &valueCache.numbers, &valueCache.scales}};
}

KernelName HeadsCall::name() const {
    // The code is the same for an 8-bit cache, but its trial is not.
    const Encoding cache{valueCache.scales.defined() ? Codec::Int8 : Codec::None};
    return {"rotation and cache", "HeadsArguments", {codecOf(anyHeads().scalar_type()), cache}};
}

at::Tensor HeadsCall::launch(Launcher launcher) const {
    const at::Tensor& cosines = rotation.cosines;
    const at::Tensor& queries = rotation.heads;
    at::Tensor turned = queries.defined() ? at::empty(queries.sizes(), queries.options()) : queries;
    const auto tokens = static_cast<int>(anyHeads().size(1));
    Arguments arguments{.parts = {{transferOf(queries, {headsOf(turned), {}, tokens}, 0, true),
                                   transferOf(keys, cachedHeadsOf(keyCache), past, true),
                                   transferOf(values, cachedHeadsOf(valueCache), past, false)}},
                        .cosines = addressOf(cosines),
                        .sines = addressOf(rotation.sines),
                        .tableStride = cosines.defined() && cosines.size(0) > 1 ? cosines.stride(0) : 0,
                        .batch = static_cast<int>(anyHeads().size(0)),
                        .tokens = tokens,
                        .size = static_cast<int>(anyHeads().size(3)),
                        .width = static_cast<int>(cosines.defined() ? cosines.size(3) : 0),
                        .scaleGroup = static_cast<int>(int8CacheGroup(anyHeads().size(3))),
                        .pairsNeighbours = rotation.pairsNeighbours};
    const int heads = arguments.parts[0].heads + arguments.parts[1].heads + arguments.parts[2].heads;
    launcher(int64_t{arguments.batch} * tokens * heads * warpThreads, &arguments);
    return turned;
}

at::Tensor HeadsCall::plain() const {
    if (keys.defined()) keyCache.storePlainly(past, ofKeys().plain().transpose(1, 2));
    if (values.defined()) valueCache.storePlainly(past, values.transpose(1, 2));
    return rotation.heads.defined() ? rotation.plain() : at::Tensor();
}

HeadsCall HeadsCall::trial(c10::Device device) const {
    const Seeded seeded(at::kCPU);
    const auto numbers = [&](c10::IntArrayRef shape) { return seeded(shape, anyHeads().scalar_type()); };
    const auto cache = [&] {
        const at::Tensor earlier = numbers({2, 2, 4, 96});
        return valueCache.scales.defined() ? HeadTensor::inInt8(earlier) : HeadTensor{earlier};
    };
    return movedTo(device, HeadsCall{{numbers({2, 3, 5, 96}), numbers({2, 3, 1, 72}), numbers({2, 3, 1, 72}),
                                      rotation.pairsNeighbours},
                                     numbers({2, 3, 2, 96}),
                                     numbers({2, 3, 2, 96}),
                                     cache(),
                                     cache(),
                                     6});
}

}  // namespace layerlane::gpu
