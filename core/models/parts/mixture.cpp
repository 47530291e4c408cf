#include "core/models/parts/mixture.h"

#include <ATen/ATen.h>

#include <map>

#include "core/device/devices.h"

namespace layerlane {
namespace {

/// For each choice: its index, weight and place in the order, each in a few copies.
constexpr int64_t choiceBytes = 64;

}  // namespace

void Experts::addChildren(const std::string& expertClass) {
    counts_.resize(static_cast<size_t>(shape_.experts));
    for (int64_t index = 0; index < shape_.experts; ++index) {
        auto& expert = addPart<GatedMlp>(std::to_string(index), expertClass, shape_.expert);
        expert.addChildren({.activation = nullptr});
        expert.setCalls({.share = static_cast<double>(shape_.chosen) / static_cast<double>(shape_.experts)});
    }
}

std::vector<int64_t> Experts::takeCounts() {
    return std::exchange(counts_, std::vector<int64_t>(counts_.size()));
}

ModuleDemands Experts::demands() const {
    const int64_t hidden = bytes(shape_.expert.hidden);
    const int64_t choices = choiceBytes * shape_.chosen;
    // The sum in float32, and one expert's tokens, its output, and that in float32.
    const int64_t held = 4 * shape_.expert.hidden + hidden + choices;
    const int64_t working = held + hidden + (dtype() == at::kFloat ? 0 : 4 * shape_.expert.hidden);
    ModuleDemands own{.inputBytes = hidden + choices,
                      .outputBytes = hidden,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .operators = 8 + 6 * shape_.chosen,
                      .holdsExperts = true};
    for (const auto& expert : children()) own.heldBytes[expert->name()] = held;
    return own;
}

Value Experts::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    const at::Tensor choices = moveTensor(arguments.tensor(1), at::kCPU).flatten();
    const at::Tensor counts = at::bincount(choices, {}, shape_.experts);
    const std::span<const int64_t> tokensOf(counts.const_data_ptr<int64_t>(), counts_.size());
    for (size_t expert = 0; expert < tokensOf.size(); ++expert) {
        counts_[expert] += tokensOf[expert];
        if (tokensOf[expert] == 0) continue;
        for (const Module* part : children()[expert]->subtree()) part->hooks().announceCall();
    }

    if (hidden.size(0) == 1) return forOneToken(hidden, choices, arguments.tensor(2));

    const at::Tensor order = moveTensor(at::argsort(choices, /*stable=*/true, 0, false), hidden.device());
    const at::Tensor rows = order.div(shape_.chosen, "floor");
    const at::Tensor weights = arguments.tensor(2).flatten().index_select(0, order).unsqueeze(1);
    const at::Tensor sum = at::zeros(hidden.sizes(), hidden.options().dtype(at::kFloat));
    int64_t first = 0;
    for (size_t expert = 0; expert < tokensOf.size(); first += tokensOf[expert++]) {
        if (tokensOf[expert] == 0) continue;
        const at::Tensor own = rows.narrow(0, first, tokensOf[expert]);
        const at::Tensor output = (*children()[expert])(hidden.index_select(0, own)).to(at::kFloat);
        sum.index_add_(0, own, output.mul_(weights.narrow(0, first, tokensOf[expert])));
    }
    return sum.to(hidden.scalar_type());
}

at::Tensor Experts::forOneToken(const at::Tensor& hidden, const at::Tensor& choices,
                                const at::Tensor& weights) {
    const at::Tensor sum = at::zeros(hidden.sizes(), hidden.options().dtype(at::kFloat));
    // Experts are added in the order of their numbers, as for many tokens.
    std::map<int64_t, int64_t> rankOfExpert;
    for (int64_t rank = 0; rank < choices.numel(); ++rank)
        rankOfExpert[choices.const_data_ptr<int64_t>()[rank]] = rank;
    for (const auto& [expert, rank] : rankOfExpert) {
        const at::Tensor output = (*children()[static_cast<size_t>(expert)])(hidden);
        if (hidden.is_cpu()) {
            sum.add_(output.to(at::kFloat).mul_(weights.narrow(1, rank, 1)));
        } else {
            sum.addcmul_(output, weights.narrow(1, rank, 1));
        }
    }
    return sum.to(hidden.scalar_type());
}

void Mixture::addRouter(const std::string& family) {
    router_ = &add<Renamed<Linear>>("gate", family + "TopKRouter", shape_.expert.hidden, shape_.experts,
                                    LinearOptions{false, dtype()});
}

void Mixture::addExperts(const std::string& family) {
    auto& experts = addPart<Experts>("experts", family + "Experts", shape_);
    experts.addChildren(family + "MLP");
    experts_ = &experts;
}

ModuleDemands Mixture::demands() const {
    const int64_t choices = choiceBytes * shape_.chosen;
    const int64_t working = 12 * shape_.experts + choices;
    return {.inputBytes = bytes(shape_.expert.hidden),
            .outputBytes = bytes(shape_.expert.hidden),
            .cpuWorkingBytes = working,
            .gpuWorkingBytes = working,
            .heldBytes = {{experts_->name(), choices}},
            .operators = 6};
}

Value Mixture::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    const at::Tensor tokens = hidden.flatten(0, 1);
    auto [weights, choices] = (*router_)(tokens).to(at::kFloat).softmax(-1).topk(shape_.chosen, -1);
    if (shape_.normalises) weights /= weights.sum(-1, /*keepdim=*/true);
    return experts_->call({{tokens, choices, weights}}).tensor().view(hidden.sizes());
}

}  // namespace layerlane
