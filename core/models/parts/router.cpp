#include "core/models/parts/router.h"

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/models/parts/config_limits.h"

namespace layerlane {

RouterRules readRouterRules(const JsonView& count, int64_t usualCount, const JsonView& perToken,
                            int64_t usualChosen, int64_t layers) {
    RouterRules rules{count.integerOr(usualCount, 1, config_limit::experts)};
    if (rules.experts * layers > config_limit::allExperts)
        count.expect(
            concat("few enough for the model to have at most ", config_limit::allExperts, " experts"));
    rules.chosen = perToken.integerOr(std::min(usualChosen, rules.experts), 1, rules.experts);
    return rules;
}

RouterRules readGroupedRouterRules(const JsonView& config, const RouterRules& usual, int64_t layers) {
    RouterRules rules =
        readRouterRules(config[config["num_local_experts"] ? "num_local_experts" : "n_routed_experts"],
                        usual.experts, config["num_experts_per_tok"], usual.chosen, layers);
    rules.scores = RouterRules::Scores::Sigmoid;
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
    own.launches = 2;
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
    const at::Tensor logits = Linear::forward(own).tensor();
    const auto [weights, choices] = rules_.route(logits, bias);
    return Value::Tuple{{logits, weights, choices}};
}

}  // namespace layerlane
