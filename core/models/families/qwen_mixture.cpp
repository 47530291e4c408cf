#include "core/models/families/qwen_mixture.h"

#include "core/models/parts/config_limits.h"

namespace layerlane {

QwenMixture::QwenMixture(const LlamaLike& model, const Defaults& defaults)
    : model_(model), shape_{model.mlp} {
    const JsonView& config = model.config;
    // Only the family without a shared expert has a second name for their number.
    const JsonView count = defaults.sharedInner > 0 ? config["num_experts"]
                                                    : eitherKey(config, "num_experts", "num_local_experts");
    shape_.router = readRouterRules(count, defaults.experts, config["num_experts_per_tok"], defaults.chosen,
                                    model.layers());
    shape_.expert.inner = config["moe_intermediate_size"].integerOr(defaults.inner, 1, config_limit::inner);
    if (defaults.sharedInner > 0)
        sharedInner_ =
            config["shared_expert_intermediate_size"].integerOr(defaults.sharedInner, 1, config_limit::inner);
    if (!defaults.readsOlderKeys) return;
    shape_.router.normalises = config["norm_topk_prob"].flagOr(defaults.normalises);
    if (!defaults.mayHaveDenseLayers) return;
    every_ = config["decoder_sparse_step"].integerOr(1, 1);
    if (config["mlp_only_layers"]) denseLayers_ = config["mlp_only_layers"].integers();
}

Module& QwenMixture::addTo(Composite& block, int64_t layer) const {
    if ((layer + 1) % every_ != 0 || std::ranges::count(denseLayers_, layer) > 0) return model_.addMlp(block);
    const int64_t hidden = model_.attention.hidden;
    auto& mixture = block.addPart<Mixture>("mlp", model_.family + "SparseMoeBlock", hidden, shape_);
    if (sharedInner_ == 0) mixture.addExperts(model_.family);
    mixture.addRouter("gate", model_.family + "TopKRouter");
    if (sharedInner_ == 0) return mixture;
    mixture.addExperts(model_.family);
    Module& shared = model_.addMlp(mixture, "shared_expert", sharedInner_);
    mixture.useShared(shared, &mixture.addLinear("shared_expert_gate", hidden, 1, false));
    return mixture;
}

}  // namespace layerlane
