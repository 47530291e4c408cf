#include "core/kernels/cuda/token_attention.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/base/attention_sizes.h"
#include "core/kernels/cuda/heads_call.h"
#include "core/kernels/weight_rows.h"

namespace layerlane::gpu {

bool TokenAttentionCall::isWanted(const Attending& rules, const at::Tensor& queries,
                                  const KeysAndValues& seen) {
    const bool isPossible = suitsKernels(queries) && queries.size(1) == 1 &&
                            queries.size(3) <= largestAttendedHead && !rules.bias.defined() &&
                            rules.valueSize == 0 && seen.keys.numbers.stride(3) == 1 &&
                            seen.values.numbers.stride(3) == 1;
    return isPossible && (seen.keys.scales.defined() || rules.sinks.defined() || rules.scoring.cap > 0 ||
                          rules.padding.defined() || rules.firstSeenFrom(seen.end - 1) > 0);
}

TokenAttentionCall TokenAttentionCall::of(Attending rules, const at::Tensor& queries,
                                          const KeysAndValues& seen) {
    if (rules.padding.defined()) rules.padding = rules.padding.to(at::kBool).contiguous();
    if (rules.sinks.defined()) rules.sinks = rules.sinks.to(queries.scalar_type()).contiguous();
    const int64_t segments = gpuKeySegments(seen.end - rules.firstSeenFrom(seen.end - 1));
    return {rules, queries.contiguous(), seen,
            at::empty({queries.size(0), queries.size(2), segments, queries.size(3) + 2},
                      queries.options().dtype(at::kFloat))};
}

KernelOperands TokenAttentionCall::operands() {
    return {.read = {&queries, &seen.keys.numbers, &seen.keys.scales, &seen.values.numbers,
                     &seen.values.scales, &rules.padding, &rules.sinks, &parts},
            .launches = 2};
}

KernelName TokenAttentionCall::name() const {
    const auto packs = static_cast<unsigned>(dividedUp(queries.size(3), packElements));
    const auto group = static_cast<int>(queries.size(2) / seen.keys.numbers.size(1));
    return {"attention",
            "AttentionArguments",
            {.values = codecOf(queries.scalar_type()),
             .weights = {codecOf(seen.keys.numbers.scalar_type())},
             .isAligned = holdsAlignedPacks(queries) && holdsAlignedPacks(seen.keys.numbers) &&
                          holdsAlignedPacks(seen.values.numbers),
             .atOnce = std::gcd(group, mostHeadsAtOnce),
             .keyThreads = static_cast<int>(std::bit_ceil(packs))}};
}

at::Tensor TokenAttentionCall::launch(Launcher launcher) const {
    at::Tensor output = at::empty(queries.sizes(), queries.options());
    Arguments arguments{.queries = addressOf(queries),
                        .keys = cachedHeadsOf(seen.keys),
                        .values = cachedHeadsOf(seen.values),
                        .padding = static_cast<const bool*>(addressOf(rules.padding)),
                        .paddingStride = rules.padding.defined() ? rules.padding.stride(0) : 0,
                        .sinks = addressOf(rules.sinks),
                        .parts = parts.mutable_data_ptr<float>(),
                        .output = addressOf(output),
                        .batch = static_cast<int>(queries.size(0)),
                        .heads = static_cast<int>(queries.size(2)),
                        .keyHeads = static_cast<int>(seen.keys.numbers.size(1)),
                        .size = static_cast<int>(queries.size(3)),
                        .scaleGroup = static_cast<int>(int8CacheGroup(queries.size(3))),
                        .firstKey = static_cast<int>(rules.firstSeenFrom(seen.end - 1)),
                        .end = static_cast<int>(seen.end),
                        .segments = static_cast<int>(parts.size(2)),
                        .scale = static_cast<float>(rules.scoring.scale),
                        .cap = static_cast<float>(rules.scoring.cap),
                        .isCausal = rules.isCausal};
    launcher(queries.size(0) * queries.size(2) / name().variant.atOnce * parts.size(2) * blockThreads,
             &arguments);
    arguments.isJoining = true;
    launcher(output.numel(), &arguments);
    return output;
}

at::Tensor TokenAttentionCall::plain() const {
    return (queries.is_cpu() ? &attendOnCpu : &attendWithLibTorch)(rules, queries, seen);
}

TokenAttentionCall TokenAttentionCall::trial(c10::Device device) const {
    // Two segments of a ring that has come round, with padding and sinks.
    constexpr int64_t room = 280;
    constexpr int64_t end = 300;
    const Seeded seeded(at::kCPU);
    const at::ScalarType dtype = queries.scalar_type();
    const int64_t heads = 2 * int64_t{name().variant.atOnce};
    const int64_t size = queries.size(3);
    const auto cache = [&] {
        const at::Tensor numbers = seeded({1, 2, room, size}, dtype);
        return seen.keys.scales.defined() ? HeadTensor::inInt8(numbers) : HeadTensor{numbers};
    };
    const Attending few{.scoring = {1, rules.scoring.cap},
                        .window = room - 9,
                        .padding = seeded({1, end}) > -0.8,
                        .sinks = seeded({heads}, dtype)};
    const at::Tensor some = seeded({1, 1, heads, size}, dtype);
    return movedTo(device, of(few, some, {cache(), cache(), end}));
}

}  // namespace layerlane::gpu
