// DeepSeek V3 and V3.2, and the families that are built as they are: Kimi K2 and GLM-4.5 to 5.

#include "core/models/families.h"
#include "core/models/families/deepseek_like.h"
#include "core/models/parts/block_links.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/indexer.h"

namespace layerlane {
namespace {

constexpr LlamaLike::Defaults deepseekSizes(int64_t positions) {
    return {.vocabulary = 129280,
            .hidden = 7168,
            .inner = 18432,
            .layers = 61,
            .heads = 128,
            .headSize = 64,
            .positions = positions};
}
constexpr RouterRules deepseekRouter{.experts = 256, .chosen = 8, .scale = 2.5, .groups = 8, .keptGroups = 4};
constexpr LatentShape deepseekLatent{
    .queryRank = 1536, .latent = 512, .plainSize = 128, .turnedSize = 64, .valueSize = 128};

constexpr LatentShape glmLatent(int64_t queryRank) {
    return {.queryRank = queryRank, .latent = 512, .plainSize = 192, .turnedSize = 64, .valueSize = 256};
}

std::unique_ptr<Model> buildWithLatentAttention(DeepseekLike& model, const LatentShape& usual) {
    LatentShape shape = model.readLatent(usual);
    const JsonView interleaves = model.config["rope_interleave"];
    shape.isInterleaved = interleaves.flagOr(!interleaves.exists());
    return model.build([&](Chain& block, int64_t layer) {
        Module& attention = model.addLatentAttention(block, shape);
        model.finishBlock(block, attention, model.addFeedForward(block, layer));
    });
}

/// `sharesChoice` is 1 for each layer that attends to the keys which an earlier one has chosen.
std::unique_ptr<Model> buildWithIndexers(DeepseekLike& model, const LatentShape& usual, IndexerShape indexer,
                                         const std::vector<size_t>& sharesChoice) {
    const JsonView& config = model.config;
    if (const JsonView count = config["num_experts"];
        count && count.integer() != model.mixture.router.experts)
        count.expectBuiltIn("only as many as n_routed_experts");
    model.readKinds("layer_types", {"indexed_attention"}, [](int64_t /*layer*/) { return 0; });
    if (sharesChoice.front() == 1)
        config[config["indexer_types"] ? "indexer_types" : "index_topk_pattern"].fail(
            "leaves the first layer without an indexer, which it needs.");
    LatentShape shape = model.readLatent(usual);
    if (shape.queryRank == 0) config["q_lora_rank"].expect("a number");
    indexer.hidden = shape.hidden;
    indexer.queryRank = shape.queryRank;
    indexer.heads = config["index_n_heads"].integerOr(indexer.heads, 1, config_limit::heads);
    indexer.headSize = config["index_head_dim"].integerOr(128, shape.turnedSize, config_limit::headSize);
    indexer.turned = shape.turnedSize;
    indexer.kept = shape.chosenKeys = config["index_topk"].integerOr(2048, 1, config_limit::inner);
    if (std::ranges::count(sharesChoice, 1) > 0) {
        model.beforeBlocks = [&](Stack& stack) {
            for (const auto& child : stack.children()) stack.holds(*child, 8 * indexer.kept);
            return Steps{BlockLinks::addTo(stack)};
        };
    }
    return model.build([&](Chain& block, int64_t layer) {
        LatentAttention& attention = model.addLatentAttention(block, shape);
        if (sharesChoice[layer] == 0)
            attention.useIndexer(
                attention.addPart<Indexer>("indexer", model.family + "Indexer", indexer).addChildren());
        model.finishBlock(block, attention, model.addFeedForward(block, layer));
    });
}

}  // namespace

std::unique_ptr<Model> buildDeepseekV3(const JsonView& config, const ModelOptions& options) {
    DeepseekLike model(config, options, "DeepseekV3", deepseekSizes(4096), {deepseekRouter, 2048, 3});
    return buildWithLatentAttention(model, deepseekLatent);
}

std::unique_ptr<Model> buildDeepseekV32(const JsonView& config, const ModelOptions& options) {
    DeepseekLike model(config, options, "DeepseekV32", deepseekSizes(163840),
                       {.router = deepseekRouter, .inner = 2048, .denseLayers = 3, .readsLayerTypes = true});
    return buildWithIndexers(model, deepseekLatent, {.heads = 64}, std::vector<size_t>(model.windows.size()));
}

std::unique_ptr<Model> buildGlm4Moe(const JsonView& config, const ModelOptions& options) {
    DeepseekLike glm(config, options, "Glm4Moe",
                     {.vocabulary = 151552,
                      .inner = 10944,
                      .layers = 46,
                      .heads = 96,
                      .keyValueHeads = 8,
                      .positions = 131072,
                      .epsilon = 1e-5,
                      .turnsPartOfAHead = true,
                      .turnedShare = 0.5},
                     {{.experts = 128, .chosen = 8}, 1408, 1});
    glm.queryKeyValueBias = config["attention_bias"].flagOr(false);
    glm.normsQueriesAndKeys = config["use_qk_norm"].flagOr(false);
    return glm.build([&](Chain& block, int64_t layer) {
        Module& attention = glm.addAttention(block, layer);
        glm.finishBlock(block, attention, glm.addFeedForward(block, layer));
    });
}

std::unique_ptr<Model> buildGlm4MoeLite(const JsonView& config, const ModelOptions& options) {
    DeepseekLike glm(config, options, "Glm4MoeLite",
                     {.vocabulary = 154880,
                      .hidden = 2048,
                      .inner = 10240,
                      .layers = 47,
                      .heads = 20,
                      .headSize = 64,
                      .positions = 202752,
                      .epsilon = 1e-5},
                     {.router = {.experts = 64, .chosen = 4, .scale = 1.8},
                      .inner = 1536,
                      .denseLayers = 1,
                      .readsDenseCount = false,
                      .readsLayerTypes = true});
    // To transformers, this is another name for qk_rope_head_dim.
    if (const JsonView other = config["head_dim"];
        other && other.integer() != config["qk_rope_head_dim"].integerOr(64))
        other.expectBuiltIn("only the same as qk_rope_head_dim");
    return buildWithLatentAttention(glm, glmLatent(768));
}

std::unique_ptr<Model> buildGlmMoeDsa(const JsonView& config, const ModelOptions& options) {
    DeepseekLike glm(config, options, "GlmMoeDsa",
                     {.vocabulary = 154880,
                      .hidden = 6144,
                      .inner = 12288,
                      .layers = 78,
                      .heads = 64,
                      .headSize = 64,
                      .positions = 202752,
                      .epsilon = 1e-5},
                     {.router = {.experts = 256, .chosen = 8, .scale = 2.5},
                      .inner = 2048,
                      .denseLayers = 3,
                      .readsLayerTypes = true});
    return buildWithIndexers(glm, glmLatent(2048), {.heads = 32, .isInterleaved = true},
                             glm.readSharedChoices());
}

}  // namespace layerlane
