#include "core/models/parts/experts.h"

#include <ATen/ATen.h>

#include <map>
#include <utility>

#include "core/device/devices.h"
#include "core/kernels/single_steps.h"
#include "core/nn/matrix_operations.h"

namespace layerlane {

Experts& Experts::addTo(Composite& parent, const std::string& family, const MixtureShape& shape) {
    auto& experts = parent.addPart<Experts>("experts", family + "Experts", shape);
    const RouterRules& router = shape.router;
    experts.forgetCounts();
    for (int64_t index = 0; index < router.experts; ++index)
        experts.addExpert(std::to_string(index), family + "MLP")
            .setCalls({.share = static_cast<double>(router.chosen) / static_cast<double>(router.experts)});
    return experts;
}

Composite& Experts::addExpert(const std::string& name, const std::string& className) {
    using enum MixtureShape::Projections;
    const MlpShape& mlp = shape_.expert;
    if (shape_.projections != Ungated) {
        return addPart<GatedMlp>(name, className, mlp)
            .addChildren(shape_.projections == Apart
                             ? GatedMlp::Names{.activation = nullptr}
                             : GatedMlp::Names{.gate = "gate_up_proj", .up = nullptr, .activation = nullptr});
    }
    auto& expert = addPart<Chain>(name, className, mlp.hidden);
    Module& up = expert.addLinear("up_proj", mlp.hidden, mlp.inner, mlp.bias);
    const Step activate([&mlp](const at::Tensor& inner, Arguments&) { return mlp.activation(inner); }, {});
    return expert.runs({up, activate, expert.addLinear("down_proj", mlp.inner, mlp.hidden, mlp.bias)});
}

at::Tensor Experts::callRouted(const at::Tensor& tokens, const Value& routed) {
    return call({{tokens, routed.items().at(2), routed.items().at(1)}}).tensor();
}

void Experts::forgetCounts() {
    counts_.assign(static_cast<size_t>(shape_.router.experts), 0);
    misses_ = counts_;
    tally_.reset();
}

const std::vector<int64_t>& Experts::counts() {
    if (!tally_.defined()) return counts_;
    const at::Tensor counted = std::exchange(tally_, {}).cpu();
    for (size_t expert = 0; expert < counts_.size(); ++expert)
        counts_[expert] += counted.const_data_ptr<int64_t>()[expert];
    return counts_;
}

const at::Tensor& Experts::tallyOn(c10::Device gpu) {
    if (tally_.defined() && tally_.device() != gpu) counts();
    if (!tally_.defined()) tally_ = at::zeros({shape_.router.experts}, at::device(gpu).dtype(at::kLong));
    return tally_;
}

std::optional<gpu::ExpertWeights> Experts::unwatched(size_t expert, const at::Tensor& hidden) const {
    const auto& module = dynamic_cast<const Composite&>(*children()[expert]);
    if (!module.hooks().mayBeSkipped(hidden.device())) return std::nullopt;
    std::optional<gpu::InnerWeights> inner;
    if (const auto* gated = dynamic_cast<const GatedMlp*>(&module)) {
        inner = gated->unwatchedInner(hidden);
    } else if (auto only = unwatchedWeights(*module.children().front(), hidden)) {
        inner = gpu::InnerWeights{shape_.expert.activation.curve, std::move(*only)};
    }
    auto down = unwatchedWeights(*module.children().back(), hidden);
    if (!inner || !down) return std::nullopt;
    return gpu::ExpertWeights{std::move(*inner), std::move(*down)};
}

std::shared_ptr<const gpu::ResidentExperts> Experts::residentFor(const at::Tensor& hidden) {
    // With more tokens, an expert that is called alone may take another kernel, and so give other bits.
    const bool hasFewTokens = hidden.size(0) == 1 || SingleSteps::isOn();
    if (!gpu::suitsKernels(hidden) || !hasFewTokens || shape_.weighsInputs || !unwatched(obstacle_, hidden))
        return nullptr;
    if (!shortcut()) {
        std::vector<gpu::ExpertWeights> all;
        for (size_t expert = 0; expert < children().size(); ++expert) {
            auto weights = unwatched(expert, hidden);
            if (!weights) {
                obstacle_ = expert;
                return nullptr;
            }
            all.push_back(std::move(*weights));
        }
        shortcut() = std::make_shared<const gpu::ResidentExperts>(std::move(all), hidden.scalar_type());
    }
    auto resident = std::static_pointer_cast<const gpu::ResidentExperts>(shortcut());
    return resident->suitKernels() ? resident : nullptr;
}

void Experts::announce(std::span<const int64_t> tokensOf) {
    isAwaited_.assign(tokensOf.size(), false);
    for (size_t expert = 0; expert < tokensOf.size(); ++expert) {
        if (tokensOf[expert] == 0) continue;
        for (const Module* part : children()[expert]->subtree()) {
            if (part->hooks().announceCall()) isAwaited_[expert] = true;
        }
        counts_[expert] += tokensOf[expert];
        if (isAwaited_[expert]) misses_[expert] += tokensOf[expert];
    }
}

ModuleDemands Experts::demands() const {
    const int64_t hidden = bytes(shape_.expert.hidden);
    const int64_t choices = choiceBytes * shape_.router.chosen;
    // The sum in float32, and one expert's tokens, its output, and that in float32.
    const int64_t held = 4 * shape_.expert.hidden + (shape_.weighsInputs ? 2 : 1) * hidden + choices;
    const int64_t working = held + hidden + (dtype() == at::kFloat ? 0 : 4 * shape_.expert.hidden);
    ModuleDemands own{.inputBytes = hidden + choices,
                      .outputBytes = hidden,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .operators = 8 + 6 * shape_.router.chosen,
                      .holdsExperts = true,
                      .launches = 6 + 3 * shape_.router.chosen};
    if (!shape_.weighsInputs && !shape_.expert.isTransposed)
        own.jointExpertBytes = bytes(shape_.router.chosen * shape_.expert.inner);
    for (const auto& expert : children()) own.heldBytes[expert->name()] = held;
    return own;
}

at::Tensor Experts::weighted(size_t expert, at::Tensor tokens, const at::Tensor& weights) const {
    Module& module = *children()[expert];
    if (shape_.weighsInputs) return module(tokens * weights.to(tokens.dtype())).to(at::kFloat);
    return module(std::move(tokens)).to(at::kFloat).mul_(weights);
}

Value Experts::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    if (const auto resident = residentFor(hidden))
        return resident->mix(hidden, arguments.tensor(1), arguments.tensor(2), tallyOn(hidden.device()));
    const at::Tensor choices = moveTensor(arguments.tensor(1), at::kCPU).flatten();
    const at::Tensor counts = at::bincount(choices, {}, shape_.router.experts);
    const std::span<const int64_t> tokensOf(counts.const_data_ptr<int64_t>(), counts_.size());
    announce(tokensOf);
    if (hidden.size(0) == 1) return forOneToken(hidden, choices, arguments.tensor(2));

    const at::Tensor order = moveTensor(at::argsort(choices, /*stable=*/true, 0, false), hidden.device());
    const at::Tensor rows = order.div(shape_.router.chosen, "floor");
    const at::Tensor weights = arguments.tensor(2).flatten().index_select(0, order).unsqueeze(1);
    const at::Tensor sum = at::zeros(hidden.sizes(), hidden.options().dtype(at::kFloat));
    int64_t first = 0;
    for (size_t expert = 0; expert < tokensOf.size(); first += tokensOf[expert++]) {
        if (tokensOf[expert] == 0) continue;
        const at::Tensor own = rows.narrow(0, first, tokensOf[expert]);
        const at::Tensor shares = weights.narrow(0, first, tokensOf[expert]);
        sum.index_add_(0, own, weighted(expert, hidden.index_select(0, own), shares));
    }
    return sum.to(hidden.scalar_type());
}

at::Tensor Experts::forOneToken(const at::Tensor& hidden, const at::Tensor& choices,
                                const at::Tensor& weights) const {
    const at::Tensor sum = at::zeros(hidden.sizes(), hidden.options().dtype(at::kFloat));
    // Experts are added in the order of their numbers, as for many tokens. A table may name one twice.
    std::multimap<size_t, int64_t> rankOfExpert;
    for (int64_t rank = 0; rank < choices.numel(); ++rank)
        rankOfExpert.emplace(choices.const_data_ptr<int64_t>()[rank], rank);
    const auto outputOf = [&](size_t expert, int64_t rank) {
        return weighted(expert, hidden, weights.narrow(1, rank, 1));
    };
    // Those at hand compute while the others are being read.
    std::vector<at::Tensor> early(static_cast<size_t>(choices.numel()));
    bool waits = false;
    for (const auto& [expert, rank] : rankOfExpert) {
        waits = waits || isAwaited_[expert];
        if (waits && !isAwaited_[expert]) early[rank] = outputOf(expert, rank);
    }
    for (const auto& [expert, rank] : rankOfExpert)
        sum.add_(early[rank].defined() ? std::exchange(early[rank], {}) : outputOf(expert, rank));
    return sum.to(hidden.scalar_type());
}

}  // namespace layerlane
