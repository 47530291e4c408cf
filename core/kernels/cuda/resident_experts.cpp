#include "core/kernels/cuda/resident_experts.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/tile_sizes.h"

namespace layerlane::gpu {
namespace {

static_assert(sizeof(ExpertProjections) + sizeof(Index) <= gpuBytesPerExpert);

/// Makes `common` serve `own` too. Gives false if no variant could.
bool widenTo(Variant& common, const Variant& own) {
    common.isAligned = common.isAligned && own.isAligned;
    return own.weights == common.weights && own.rowsAreInputs == common.rowsAreInputs;
}

/// Each tile has one token.
Variant forSingleTokens(const at::Tensor& input, const Variant& ofWeights) {
    Variant variant = withRoomFor(input, ofWeights);
    variant.atOnce = 1;
    return variant;
}

}  // namespace

ResidentExperts::ResidentExperts(std::vector<ExpertWeights> experts, at::ScalarType dtype)
    : experts_(std::move(experts)),
      dtype_(dtype),
      innerVariant_(experts_.front().inner.variantFor(dtype)),
      downVariant_(experts_.front().down.variantFor(dtype)) {
    std::vector<ExpertProjections> table;
    for (const auto& [inner, down] : experts_) {
        if (!inner.suitsKernelFor(dtype, 1) || !down.suitsKernelFor(dtype, 1) ||
            !widenTo(innerVariant_, inner.variantFor(dtype)) ||
            !widenTo(downVariant_, down.variantFor(dtype)))
            return;
        table.push_back({inner.gate.projection(), inner.upProjection(), down.projection()});
    }
    table_ = at::from_blob(table.data(), {static_cast<int64_t>(table.size() * sizeof(ExpertProjections))},
                           at::kByte)
                 .to(experts_.front().down.matrix.values.device(), at::kByte, /*non_blocking=*/false,
                     /*copy=*/true);
}

at::Tensor ResidentExperts::mix(const at::Tensor& input, const at::Tensor& choices, const at::Tensor& weights,
                                const at::Tensor& tally) const {
    const at::Tensor numbers = choices.to(at::kLong).contiguous();
    return compute(ExpertSumCall{this, compute(ExpertInnerCall{this, input.contiguous(), numbers, tally}),
                                 numbers, weights.to(at::kFloat).contiguous()});
}

ChosenExperts ResidentExperts::chosen(const at::Tensor& choices) const {
    return {static_cast<const ExpertProjections*>(addressOf(table_)),
            static_cast<const Index*>(addressOf(choices)), static_cast<int>(experts_.size()),
            static_cast<int>(choices.size(0)), static_cast<int>(choices.size(1))};
}

ExpertWeights ResidentExperts::plainExpert(int64_t index) const {
    ExpertWeights expert = experts_.at(index);
    for (LinearWeights* weights : {&expert.inner.gate, &expert.inner.up, &expert.down}) {
        for (at::Tensor* tensor : weights->tensors()) *tensor = simulated::hostView(*tensor);
    }
    return expert;
}

std::shared_ptr<const ResidentExperts> ResidentExperts::trial(c10::Device device) const {
    std::vector<ExpertWeights> few;
    for (size_t index = 0; index < std::min<size_t>(experts_.size(), 3); ++index)
        few.push_back({experts_[index].inner.trial(device), experts_[index].down.trial(device)});
    return std::make_shared<const ResidentExperts>(std::move(few), dtype_);
}

at::Tensor ResidentExperts::trialChoices(c10::Device device) const {
    return at::tensor({2, 0, 1, 2}, at::kLong).remainder(std::ssize(experts_)).view({2, 2}).to(device);
}

KernelName ExpertInnerCall::name() const {
    return {"experts' first", "ExpertInnerArguments", forSingleTokens(input, experts->innerVariant_)};
}

at::Tensor ExpertInnerCall::launch(Launcher launcher) const {
    const InnerShape shape = experts->experts_.front().inner.shape();
    at::Tensor output = at::empty({choices.size(0), choices.size(1), shape.inner}, input.options());
    Arguments arguments{experts->chosen(choices),
                        shape,
                        addressOf(input),
                        addressOf(output),
                        static_cast<int>(input.size(1)),
                        static_cast<Index*>(addressOf(tally))};
    launcher(threadsFor(experts->innerVariant_, shape.inner, choices.numel()), &arguments);
    return output;
}

at::Tensor ExpertInnerCall::plain() const {
    const at::Tensor numbers = choices.cpu().flatten();
    std::vector<at::Tensor> inner;
    inner.reserve(numbers.numel());
    for (int64_t choice = 0; choice < numbers.numel(); ++choice) {
        inner.push_back(
            GatedProductCall{input.narrow(0, choice / choices.size(1), 1),
                             experts->plainExpert(numbers.const_data_ptr<int64_t>()[choice]).inner}
                .plain());
    }
    tally.add_(at::bincount(numbers, {}, tally.numel()).to(tally.device()));
    return at::cat(inner).unflatten(0, choices.sizes());
}

ExpertInnerCall ExpertInnerCall::trial(c10::Device device) const {
    const auto few = experts->trial(device);
    return {few.get(), Seeded(device)({2, few->experts_.front().inner.gate.inputs()}, input.scalar_type()),
            few->trialChoices(device),
            at::ones({std::ssize(few->experts_)}, at::device(device).dtype(at::kLong)), few};
}

KernelName ExpertSumCall::name() const {
    return {"experts' second", "ExpertSumArguments", forSingleTokens(inner, experts->downVariant_)};
}

at::Tensor ExpertSumCall::launch(Launcher launcher) const {
    const int64_t width = experts->experts_.front().down.outputs();
    at::Tensor output = at::empty({choices.size(0), width}, inner.options());
    Arguments arguments{experts->chosen(choices),        addressOf(inner),
                        weights.const_data_ptr<float>(), addressOf(output),
                        static_cast<int>(inner.size(2)), static_cast<int>(width)};
    launcher(threadsFor(experts->downVariant_, width, choices.size(0)), &arguments);
    return output;
}

at::Tensor ExpertSumCall::plain() const {
    const auto [numbers, ranks] = choices.cpu().sort(/*stable=*/true, 1, /*descending=*/false);
    const at::Tensor sums =
        at::zeros({choices.size(0), experts->experts_.front().down.outputs()}, weights.options());
    for (int64_t token = 0; token < choices.size(0); ++token) {
        for (int64_t place = 0; place < choices.size(1); ++place) {
            const auto rank = ranks[token][place].item<int64_t>();
            const ProductCall down{inner[token][rank],
                                   experts->plainExpert(numbers[token][place].item<int64_t>()).down};
            sums[token].add_(down.plain().to(at::kFloat).mul_(weights[token][rank]));
        }
    }
    return sums.to(inner.scalar_type());
}

ExpertSumCall ExpertSumCall::trial(c10::Device device) const {
    const auto few = experts->trial(device);
    const Seeded seeded(device);
    return {few.get(), seeded({2, 2, few->experts_.front().down.inputs()}, inner.scalar_type()),
            few->trialChoices(device), seeded({2, 2}).abs(), few};
}

}  // namespace layerlane::gpu
