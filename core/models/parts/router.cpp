#include "core/models/parts/router.h"

#include <ATen/ATen.h>

#include <limits>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/kernels/single_steps.h"
#include "core/models/parts/config_limits.h"

namespace layerlane {

RouterRules RouterRules::read(const JsonView& count, int64_t usualCount, const JsonView& perToken,
                              int64_t usualChosen, int64_t layers) {
    RouterRules rules{count.integerOr(usualCount, 1, config_limit::experts)};
    if (rules.experts * layers > config_limit::allExperts)
        count.expect(
            concat("few enough for the model to have at most ", config_limit::allExperts, " experts"));
    rules.chosen = perToken.integerOr(std::min(usualChosen, rules.experts), 1, rules.experts);
    return rules;
}

RouterRules RouterRules::readGrouped(const JsonView& config, const RouterRules& usual, int64_t layers) {
    RouterRules rules = read(config[config["num_local_experts"] ? "num_local_experts" : "n_routed_experts"],
                             usual.experts, config["num_experts_per_tok"], usual.chosen, layers);
    rules.scores = Scores::Sigmoid;
    rules.normalises = config["norm_topk_prob"].flagOr(!config["norm_topk_prob"].exists());
    rules.scale = config["routed_scaling_factor"].numberOr(usual.scale);
    rules.groups = config["n_group"].integerOr(usual.groups, 1, rules.experts);
    rules.keptGroups =
        config["topk_group"].integerOr(std::min(usual.keptGroups, rules.groups), 1, rules.groups);
    if (rules.experts % rules.groups != 0 || (rules.groups > 1 && rules.experts / rules.groups < 2))
        config["n_group"].expect(
            concat("a divisor of the ", rules.experts, " experts that leaves two in a group"));
    if (rules.experts / rules.groups * rules.keptGroups < rules.chosen)
        config["topk_group"].expect(concat("enough of the groups that 'n_group' makes to hold the ",
                                           rules.chosen, " experts of 'num_experts_per_tok'"));
    return rules;
}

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

Value RouterRules::route(const at::Tensor& logits, const at::Tensor& bias) const {
    const at::Tensor allScores = scoresOf(logits);
    const at::Tensor choices = choose(allScores, bias);
    return Value::Tuple{{logits, weightsOf(allScores, choices), choices}};
}

Router::Router(std::string className, int64_t width, const RouterRules& rules, const LinearOptions& options,
               bool hasChoiceBias)
    : Linear(std::move(className), width, rules.experts, options), rules_(rules), dtype_(options.dtype) {
    if (!hasChoiceBias) return;
    choiceBias_ = &addBuffer(choiceBiasName, at::zeros({rules.experts}, at::kFloat));
    choiceBias_->unload();
}

void Router::chooseByToken(int64_t vocabulary, at::ScalarType type) {
    table_ = &addBuffer("tid2eid", at::empty({vocabulary, rules_.chosen}, type));
    table_->unload();
}

void Router::addScoreFunction() {
    add<Function>(
        "score_fn", rules_.scores == RouterRules::Scores::Sigmoid ? "Sigmoid" : "SqrtSoftplusActivation",
        [](const at::Tensor& input) { return input; }, ModuleDemands{.operators = 0});
}

at::Tensor Router::expertsOf(const at::Tensor& ids) const {
    at::Tensor choices = table_->get().index_select(0, ids).to(at::kLong);
    if (choices.lt(0).logical_or_(choices.ge(rules_.experts)).any().item<bool>())
        throw InputError(concat("The checkpoint's ", inQuotes(table_->path()),
                                " names an expert that is not among the ", rules_.experts,
                                ". Use the config.json that came with it."));
    return choices;
}

ModuleDemands Router::demands() const {
    ModuleDemands own = Linear::demands();
    own.cpuWorkingBytes += own.inputBytes + rules_.workingBytes();
    own.gpuWorkingBytes += own.inputBytes + rules_.workingBytes();
    own.outputBytes += choiceBytes * rules_.chosen;
    own.operators += rules_.groups > rules_.keptGroups ? 14 : 6;
    return own;
}

Value Router::forward(Arguments& arguments) {
    Arguments own{{arguments.tensor(0).to(dtype_)}};
    if (table_ != nullptr) {
        const at::Tensor logits = Linear::forward(own).tensor();
        const at::Tensor choices = expertsOf(arguments.tensor(1));
        return Value::Tuple{{logits, rules_.weightsOf(rules_.scoresOf(logits), choices), choices}};
    }
    const at::Tensor bias = choiceBias_ != nullptr            ? choiceBias_->get()
                            : arguments.positional.size() > 1 ? arguments.tensor(1)
                                                              : at::Tensor();
    return rules_.route(Linear::forward(own).tensor(), bias);
}

}  // namespace layerlane
