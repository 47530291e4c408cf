// Mixtral and Qwen3-MoE.

#include "core/base/strings.h"
#include "core/models/families.h"
#include "core/models/families/llama_like.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mixture.h"

namespace layerlane {
namespace {

MixtureShape readMixture(const LlamaLike& model, const JsonView& count, int64_t experts, int64_t chosen) {
    MixtureShape shape{model.mlp, count.integerOr(experts, 1, config_limit::experts)};
    if (shape.experts * std::ssize(model.windows) > config_limit::allExperts)
        count.expect(
            concat("few enough for the model to have at most ", config_limit::allExperts, " experts"));
    shape.chosen =
        model.config["num_experts_per_tok"].integerOr(std::min(chosen, shape.experts), 1, shape.experts);
    return shape;
}

}  // namespace

std::unique_ptr<Model> buildMixtral(const JsonView& config, const ModelOptions& options) {
    LlamaLike mixtral(
        config, options, "Mixtral",
        {.inner = 14336, .keyValueHeads = 8, .positions = 131072, .epsilon = 1e-5, .theta = 1e6});
    std::ranges::fill(mixtral.windows, mixtral.readWindow(0));
    mixtral.interleavesHeads = options.hasGgufLayout;
    mixtral.traits.names.renames = {
        {"block_sparse_moe", "mlp"}, {"w1", "gate_proj"}, {"w2", "down_proj"}, {"w3", "up_proj"}};
    const MixtureShape shape =
        readMixture(mixtral, eitherKey(config, "num_local_experts", "num_experts"), 8, 2);
    return mixtral.build([&](Chain& block, int64_t layer) {
        Module& attention = mixtral.addAttention(block, layer);
        auto& mixture = block.addPart<Mixture>("mlp", "MixtralSparseMoeBlock", shape);
        mixture.addRouter("Mixtral");
        mixture.addExperts("Mixtral");
        mixtral.finishBlock(block, attention, mixture);
    });
}

std::unique_ptr<Model> buildQwen3Moe(const JsonView& config, const ModelOptions& options) {
    LlamaLike qwen(config, options, "Qwen3Moe",
                   {.vocabulary = 151936,
                    .hidden = 2048,
                    .inner = 6144,
                    .layers = 24,
                    .keyValueHeads = 4,
                    .positions = 32768});
    qwen.queryKeyValueBias = qwen.outputBias = config["attention_bias"].flagOr(false);
    qwen.normsQueriesAndKeys = true;
    std::ranges::fill(qwen.windows, config["use_sliding_window"].flagOr(false) ? qwen.readWindow(4096) : 0);
    MixtureShape shape = readMixture(qwen, eitherKey(config, "num_experts", "num_local_experts"), 128, 8);
    shape.expert.inner = config["moe_intermediate_size"].integerOr(768, 1, config_limit::inner);
    shape.normalises = config["norm_topk_prob"].flagOr(false);
    const int64_t every = config["decoder_sparse_step"].integerOr(1, 1);
    const std::vector<int64_t> dense =
        config["mlp_only_layers"] ? config["mlp_only_layers"].integers() : std::vector<int64_t>();
    return qwen.build([&](Chain& block, int64_t layer) {
        Module& attention = qwen.addAttention(block, layer);
        if ((layer + 1) % every != 0 || std::ranges::count(dense, layer) > 0) {
            qwen.finishBlock(block, attention, qwen.addMlp(block));
            return;
        }
        auto& mixture = block.addPart<Mixture>("mlp", "Qwen3MoeSparseMoeBlock", shape);
        mixture.addExperts("Qwen3Moe");
        mixture.addRouter("Qwen3Moe");
        qwen.finishBlock(block, attention, mixture);
    });
}

}  // namespace layerlane
