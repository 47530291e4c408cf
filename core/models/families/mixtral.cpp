// Mixtral, MiniMax M2 and Qwen3-MoE.

#include "core/models/families.h"
#include "core/models/families/qwen_mixture.h"
#include "core/models/parts/config_limits.h"

namespace layerlane {
namespace {

/// Reads the experts' settings, and notes the names that checkpoints have for them.
MixtureShape readMixtralsExperts(LlamaLike& model, int64_t experts, int64_t chosen) {
    model.traits.names.renames = {
        {"block_sparse_moe", "mlp"}, {"w1", "gate_proj"}, {"w2", "down_proj"}, {"w3", "up_proj"}};
    return {model.mlp, readRouterRules(eitherKey(model.config, "num_local_experts", "num_experts"), experts,
                                       model.config["num_experts_per_tok"], chosen, model.layers())};
}

Mixture& addMixtralsMixture(const LlamaLike& model, Chain& block, const MixtureShape& shape) {
    auto& mixture =
        block.addPart<Mixture>("mlp", model.family + "SparseMoeBlock", shape.expert.hidden, shape);
    mixture.addRouter("gate", model.family + "TopKRouter");
    mixture.addExperts(model.family);
    return mixture;
}

}  // namespace

std::unique_ptr<Model> buildMixtral(const JsonView& config, const ModelOptions& options) {
    LlamaLike mixtral(
        config, options, "Mixtral",
        {.inner = 14336, .keyValueHeads = 8, .positions = 131072, .epsilon = 1e-5, .theta = 1e6});
    std::ranges::fill(mixtral.windows, mixtral.readWindow(0));
    mixtral.interleavesHeads = options.hasGgufLayout;
    const MixtureShape shape = readMixtralsExperts(mixtral, 8, 2);
    return mixtral.build([&](Chain& block, int64_t layer) {
        Module& attention = mixtral.addAttention(block, layer);
        mixtral.finishBlock(block, attention, addMixtralsMixture(mixtral, block, shape));
    });
}

std::unique_ptr<Model> buildMiniMaxM2(const JsonView& config, const ModelOptions& options) {
    const auto headSize = static_cast<double>(config["head_dim"].integerOr(128, 1));
    const int64_t turned = config["rotary_dim"].integerOr(0, 2, config_limit::headSize);
    if (turned % 2 != 0) config["rotary_dim"].expect("an even number");
    LlamaLike minimax(config, options, "MiniMaxM2",
                      {.vocabulary = 200064,
                       .hidden = 3072,
                       .inner = 1536,
                       .layers = 62,
                       .heads = 48,
                       .keyValueHeads = 8,
                       .headSize = 128,
                       .positions = 196608,
                       .theta = 5e6,
                       .turnsPartOfAHead = true,
                       .turnedShare = turned > 0 ? static_cast<double>(turned) / headSize : 1});
    minimax.attention.norms = AttentionShape::Norms::AcrossHeads;
    MixtureShape shape = readMixtralsExperts(minimax, 256, 8);
    shape.router.scores = RouterRules::Scores::Sigmoid;
    return minimax.build([&](Chain& block, int64_t layer) {
        Attention& attention = minimax.addAttention(block, layer);
        Module& queryNorm = minimax.addNorm(attention, "q_norm", minimax.attention.queryWidth(), 1);
        attention.useNorms(queryNorm, minimax.addNorm(attention, "k_norm", minimax.attention.keyWidth(), 1));
        Mixture& mixture = addMixtralsMixture(minimax, block, shape);
        mixture.addChoiceBias();
        minimax.finishBlock(block, attention, mixture);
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
    const QwenMixture mixture(qwen, {.experts = 128, .chosen = 8, .inner = 768});
    return qwen.build([&](Chain& block, int64_t layer) {
        Module& attention = qwen.addAttention(block, layer);
        qwen.finishBlock(block, attention, mixture.addTo(block, layer));
    });
}

}  // namespace layerlane
