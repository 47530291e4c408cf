#include "core/kernels/routing.h"

#include <ATen/ATen.h>

#include <limits>

#include "core/kernels/single_steps.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {
namespace {

RouterRules::Routed routePlainly(const RouterRules& rules, const at::Tensor& logits, const at::Tensor& bias) {
    const at::Tensor allScores = rules.scoresOf(logits);
    const at::Tensor choices = rules.choose(allScores, bias);
    return {rules.weightsOf(allScores, choices), choices};
}

}  // namespace

at::Tensor RouterRules::scoresOf(const at::Tensor& logits) const {
    return tokenwise(logits.to(at::kFloat), [&](const at::Tensor& wide) {
        if (scores == Scores::Softmax) return wide.softmax(-1);
        return scores == Scores::Sigmoid ? wide.sigmoid() : at::softplus(wide).sqrt_();
    });
}

at::Tensor RouterRules::choose(const at::Tensor& allScores, const at::Tensor& bias) const {
    at::Tensor ranked = bias.defined() ? allScores + bias : allScores;
    if (groups > keptGroups) {
        const at::Tensor byGroup = ranked.unflatten(-1, {groups, -1});
        const at::Tensor merits = std::get<0>(byGroup.topk(2, -1)).sum(-1);
        const at::Tensor isLeftOut = at::ones(merits.sizes(), merits.options().dtype(at::kBool))
                                         .scatter_(-1, std::get<1>(merits.topk(keptGroups, -1)), false);
        ranked = byGroup.masked_fill(isLeftOut.unsqueeze(-1), -std::numeric_limits<double>::infinity())
                     .flatten(-2);
    }
    return std::get<1>(ranked.topk(chosen, -1));
}

at::Tensor RouterRules::weightsOf(const at::Tensor& allScores, const at::Tensor& choices) const {
    at::Tensor weights = allScores.gather(-1, choices);
    if (normalises) {
        const at::Tensor total =
            tokenwise(weights, [](const at::Tensor& own) { return own.sum(-1, /*keepdim=*/true); });
        // Unlike a softmax's, the other scores may all be 0.
        weights /= scores == Scores::Softmax ? total : total.add_(1e-20);
    }
    return scale == 1 ? weights : weights.mul_(scale);
}

RouterRules::Routed RouterRules::route(const at::Tensor& logits, const at::Tensor& bias) const {
    if (!gpu::suitsKernels(logits) || logits.dim() != 2 || experts > gpu::mostRoutedExperts)
        return routePlainly(*this, logits, bias);
    const at::Tensor choices = at::empty({logits.size(0), chosen}, logits.options().dtype(at::kLong));
    return {gpu::compute(RoutingCall{*this, logits.contiguous(),
                                     bias.defined() ? bias.to(at::kFloat).contiguous() : bias, choices}),
            choices};
}

gpu::KernelName RoutingCall::name() const {
    return {"routing", "RoutingArguments", {codecOf(logits.scalar_type())}};
}

at::Tensor RoutingCall::launch(gpu::Launcher launcher) const {
    at::Tensor weights = at::empty(choices.sizes(), choices.options().dtype(at::kFloat));
    Arguments arguments{.logits = gpu::addressOf(logits),
                        .bias = static_cast<const float*>(gpu::addressOf(bias)),
                        .weights = weights.mutable_data_ptr<float>(),
                        .choices = static_cast<gpu::Index*>(gpu::addressOf(choices)),
                        .experts = static_cast<int>(rules.experts),
                        .chosen = static_cast<int>(rules.chosen),
                        .groups = static_cast<int>(rules.groups),
                        .keptGroups = static_cast<int>(rules.keptGroups),
                        .scores = rules.scores,
                        .normalises = rules.normalises,
                        .scale = static_cast<float>(rules.scale)};
    launcher(logits.size(0) * gpu::blockThreads, &arguments);
    return weights;
}

at::Tensor RoutingCall::plain() const {
    const RouterRules::Routed routed = routePlainly(rules, logits, bias);
    choices.copy_(routed.choices);
    return routed.weights;
}

RoutingCall RoutingCall::trial(c10::Device device) const {
    // Logits in 16 bits are often equal, and LibTorch ranks equals in no fixed order. The bias parts them.
    const gpu::Seeded seeded(device);
    return {rules, seeded({2, rules.experts}, logits.scalar_type()), seeded({rules.experts}),
            at::empty({2, rules.chosen}, at::device(device).dtype(at::kLong))};
}

}  // namespace layerlane
