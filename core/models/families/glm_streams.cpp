// GLM-5.3-Flash: Kimi's delta-nets and sparse latent attention, on DeepSeek V4's streams. It has no rope.

#include <cmath>

#include "core/base/strings.h"
#include "core/models/families.h"
#include "core/models/families/deepseek_like.h"
#include "core/models/families/stream_decoder.h"
#include "core/models/parts/block_links.h"
#include "core/models/parts/channel_delta_net.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/pooled_indexer.h"

namespace layerlane {
namespace {

void nameAsGlm5Next(StoredNames& names, int64_t layers) {
    names.renames = HyperConnection::renames();
    for (const char* name : {"f_a_proj", "f_b_proj", "dt_bias", "A_log"})
        names.renames.emplace_back(concat("self_attn.", name), concat("self_attn.forget_gate.", name));
    names.renames.insert(
        names.renames.end(),
        {{"q_conv1d", "conv1d.shard_0"}, {"k_conv1d", "conv1d.shard_1"}, {"v_conv1d", "conv1d.shard_2"}});
    // The draft layer.
    names.unused.push_back(concat("layers.", layers));
}

ChannelDeltaShape readChannelDelta(const LlamaLike& glm) {
    const JsonView section = glm.config["linear_attn_config"];
    const auto setting = [&](const char* inSection, const char* key) {
        return section[inSection].exists() ? section[inSection] : glm.config[key];
    };
    ChannelDeltaShape shape{
        .hidden = glm.attention.hidden,
        .heads = setting("num_heads", "linear_num_heads").integerOr(64, 1, config_limit::heads),
        .headSize = setting("head_dim", "linear_head_dim").integerOr(128, 1, config_limit::headSize),
        .convolutionWidth = setting("short_conv_kernel_size", "linear_conv_kernel_dim")
                                .integerOr(4, 1, config_limit::convolutionWidth),
        .activation = glm.mlp.activation,
        .epsilon = glm.epsilon,
        .hasGgufLayout = glm.options.hasGgufLayout};
    const JsonView lowest = setting("gate_lower_bound", "linear_lower_bound");
    if (lowest.numberOr(0) > 0) lowest.expectBuiltIn("only a number up to 0, or null");
    if (lowest || !lowest.exists() || (section && section["safe_gate"].flagOr(true)))
        shape.lowestLogDecay = lowest.numberOr(-5);
    return shape;
}

LatentShape readUnturnedLatent(const LlamaLike& glm, const GroupRanking& ranking) {
    const JsonView& config = glm.config;
    if (config["qk_rope_head_dim"].integerOr(0) != 0) config["qk_rope_head_dim"].expect("0");
    const auto size = [&](const char* key, int64_t usual) {
        return config[key].integerOr(usual, 1, config_limit::headSize);
    };
    const int64_t headSize = size("qk_nope_head_dim", 256);
    return {.hidden = glm.attention.hidden,
            .heads = glm.attention.heads,
            .queryRank = config["q_lora_rank"].integerOr(1536, 1, config_limit::hidden),
            .latent = size("kv_lora_rank", 512),
            .plainSize = headSize,
            .valueSize = size("v_head_dim", 256),
            .bias = config["attention_bias"].flagOr(false),
            .scale = 1 / std::sqrt(static_cast<double>(headSize)),
            .epsilon = glm.epsilon,
            .chosenKeys = PooledIndexer::chosenKeys(ranking),
            .hasGgufLayout = glm.options.hasGgufLayout};
}

GroupRanking readGlmRanking(const JsonView& config) {
    // Without it, the first tokens would have nothing to attend to.
    if (const JsonView ownGroup = config["index_kpool_always_select_tail"]; !ownGroup.flagOr(true))
        ownGroup.expectBuiltIn("only true");
    return PooledIndexer::readRanking(config["index_n_heads"].integerOr(32, 1, config_limit::heads),
                                      config["index_head_dim"].integerOr(128, 1, config_limit::headSize),
                                      config["index_topk"], 2048,
                                      config["index_kpool"].integerOr(16, 1, config_limit::headSize));
}

}  // namespace

std::unique_ptr<Model> buildGlm5Next(const JsonView& config, const ModelOptions& options) {
    DeepseekLike glm(config, options, "Glm5NextText",
                     {.vocabulary = 154880,
                      .inner = 12288,
                      .layers = 45,
                      .heads = 64,
                      .positions = 1048576,
                      .epsilon = 1e-5,
                      .hasRope = false},
                     {.router = {.experts = 288, .chosen = 8, .scale = 2.5},
                      .inner = 2048,
                      .denseLayers = 3,
                      .readsDenseCount = false,
                      .readsLayerTypes = true});
    glm.generatorClass = "Glm5NextForCausalLM";
    nameAsGlm5Next(glm.traits.names, glm.layers());
    glm.mlp.limit = glm.mixture.expert.limit = readMlpLimit(config);
    // As in transformers, hidden_act does not reach the routed experts.
    glm.mixture.expert.activation = Activation::named("silu");
    const std::vector<size_t> attends =
        glm.readKinds("layer_types", {"linear_attention", "indexed_attention", "full_attention"},
                      [](int64_t layer) { return layer % 4 == 3; });
    const std::vector<size_t> sharesChoice = glm.readSharedChoices();
    const HyperShape hyper = HyperShape::read(config, glm.attention.hidden, glm.epsilon, glm.family);
    const ChannelDeltaShape deltaNet = readChannelDelta(glm);
    const GroupRanking ranking = readGlmRanking(config);
    const LatentShape latent = readUnturnedLatent(glm, ranking);

    bool linksBlocks = false;
    const auto addMixer = [&](StreamBlock& block, int64_t layer) -> Module& {
        if (attends[layer] == 0)
            return block.addPart<ChannelDeltaNet>("self_attn", glm.family + "LinearAttention", deltaNet)
                .addChildren(glm.family);
        LatentAttention& attention = glm.addLatentAttention(block, latent);
        if (sharesChoice[layer] == 0) {
            attention.useIndexer(
                addWeighingIndexer(attention, glm.family, ranking, latent.hidden, latent.queryRank));
        } else if (layer > 0 && attends[layer - 1] != 0 && sharesChoice[layer - 1] == 0) {
            linksBlocks = true;
        } else {
            config["indexer_types"].fail(
                concat("leaves layer ", layer, " without an indexer, and the one before it has none."));
        }
        return attention;
    };
    const auto fillBlock = [&](StreamBlock& block, int64_t layer) {
        Module& mixer = addMixer(block, layer);
        finishHyperBlock(block, glm, hyper, mixer, glm.addFeedForward(block, layer));
    };
    const auto addEnds = [&](Stack& stack) {
        Module& norm = glm.addNorm(stack, "norm", glm.attention.hidden, 1);
        StreamDecoder::Ends ends{{}, {addAveragingHead(stack, "hc_head", hyper), norm}};
        if (!linksBlocks) return ends;
        stack.holds(stack.module("layers"), 8 * latent.chosenKeys);
        ends.before.push_back(BlockLinks::addTo(stack));
        return ends;
    };
    return StreamDecoder{hyper.streams, fillBlock, addEnds}.build(glm);
}

}  // namespace layerlane
