// DeepSeek V4: a short window beside compressed entries, and experts that the first layers choose by token.

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/models/families.h"
#include "core/models/families/stream_decoder.h"
#include "core/models/parts/compressed_attention.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/layer_kinds.h"
#include "core/models/parts/mixture.h"

namespace layerlane {
namespace {

/// What a layer attends to besides its window.
enum class Compression : uint8_t { None, Indexed, Heavy };

void nameAsDeepseekV4(StoredNames& names) {
    names.renames = HyperConnection::renames();
    // Saving undoes these from last to first, so the narrower of two that give one name comes later.
    names.renames.insert(names.renames.end(),
                         {{"embed", "model.embed_tokens"},
                          {"head", "lm_head"},
                          {"hc_head_fn", "model.hc_head.hc_fn"},
                          {"hc_head_base", "model.hc_head.hc_base"},
                          {"hc_head_scale", "model.hc_head.hc_scale"},
                          {"attn", "self_attn"},
                          {"attn_norm", "input_layernorm"},
                          {"ffn", "mlp"},
                          {"ffn_norm", "post_attention_layernorm"},
                          {"w1", "gate_proj"},
                          {"w2", "down_proj"},
                          {"w3", "up_proj"},
                          {"gate.bias", "gate.e_score_correction_bias"},
                          {"attn_sink", "sinks"},
                          {"wq_a", "q_a_proj"},
                          {"q_norm", "q_a_norm"},
                          {"self_attn.wq_b", "self_attn.q_b_proj"},
                          {"wkv", "kv_proj"},
                          {"self_attn.norm", "self_attn.kv_norm"},
                          {"wo_a", "o_a_proj"},
                          {"wo_b", "o_b_proj"},
                          {"ape", "position_bias"},
                          {"compressor.wgate", "compressor.gate_proj"},
                          {"compressor.norm", "compressor.kv_norm"},
                          {"indexer.compressor", "compressor.indexer"},
                          {"indexer.wq_b", "compressor.indexer.q_b_proj"},
                          {"indexer.weights_proj", "compressor.indexer.scorer.weights_proj"}});
    names.unused.emplace_back("mtp");
}

/// The list's entries for the model's layers, or none if it is absent. It may go on to the draft layers.
std::vector<JsonView> entriesForLayers(const JsonView& list, int64_t layers) {
    std::vector<JsonView> entries = list.elements();
    if (list && std::ssize(entries) < layers) list.expect("a list with one entry for each layer");
    return entries;
}

std::vector<Compression> readCompressions(const JsonView& config, int64_t layers) {
    using enum Compression;
    const bool hasTypes = static_cast<bool>(config["layer_types"]);
    const std::vector<JsonView> listed =
        entriesForLayers(config[hasTypes ? "layer_types" : "compress_ratios"], layers);
    std::vector<Compression> kinds;
    for (int64_t layer = 0; layer < layers; ++layer) {
        if (listed.empty()) {
            kinds.push_back(layer > 2 && layer % 2 == 1 ? Indexed : Heavy);
        } else if (hasTypes) {
            kinds.push_back(static_cast<Compression>(readLayerKind(
                listed[layer],
                {"sliding_attention", "compressed_sparse_attention", "heavily_compressed_attention"})));
        } else {
            const int64_t ratio = listed[layer].integer();
            if (ratio != 0 && ratio != 4 && ratio != 128) listed[layer].expectBuiltIn("0, 4, 128");
            kinds.push_back(ratio == 0 ? None : ratio == 4 ? Indexed : Heavy);
        }
    }
    return kinds;
}

/// That of the layers that have only a window, and that of the others. A scaling is for the second alone.
std::vector<RopeConfig> readWindowAndEntryRopes(const LlamaLike& model) {
    const JsonView& config = model.config;
    const JsonView section =
        config[config["rope_scaling"].json().empty() ? "rope_parameters" : "rope_scaling"];
    RopeConfig::Defaults usual = model.ropeDefaults;
    const JsonView turned = config["qk_rope_head_dim"];
    usual.share =
        turned ? static_cast<double>(turned.integer(1)) / static_cast<double>(usual.headSize) : 0.125;
    std::vector<RopeConfig> ropes;
    if (section["main"] && section["compress"]) {
        ropes = {RopeConfig::read(config, section["main"], usual),
                 RopeConfig::read(config, section["compress"], usual)};
    } else {
        const Json plain = Json::object();
        Json scaled = section ? section.json() : plain;
        scaled["rope_theta"] = config["compress_rope_theta"].numberOr(160000);
        scaled.erase("partial_rotary_factor");
        if (!scaled.contains("attention_factor")) scaled["attention_factor"] = 1;
        ropes = {RopeConfig::read(config, config.asMember(section.key(), plain), usual),
                 RopeConfig::read(config, config.asMember(section.key(), scaled), usual)};
    }
    if (ropes[0].stretchesAfter() + ropes[1].stretchesAfter() > 0)
        section.expectBuiltIn("deepseek_v4 only with scalings that do not depend on the length");
    return ropes;
}

CompressedAttentionShape readCompressedAttention(const LlamaLike& model, Compression kind) {
    const JsonView& config = model.config;
    const auto rank = [&](const char* key) { return config[key].integerOr(1024, 1, config_limit::hidden); };
    CompressedAttentionShape shape{.entries = {model.attention.hidden,
                                               model.attention.headSize,
                                               {},
                                               model.epsilon,
                                               model.ropes.back(),
                                               model.family},
                                   .compresses = kind != Compression::None,
                                   .heads = model.attention.heads,
                                   .window = model.windows.front(),
                                   .queryRank = rank("q_lora_rank"),
                                   .outputGroups = config["o_groups"].integerOr(8, 1, config_limit::heads),
                                   .outputRank = rank("o_lora_rank")};
    if (model.attention.queryWidth() % shape.outputGroups != 0)
        config["o_groups"].expect(concat("a divisor of ", model.attention.queryWidth()));
    if (!shape.compresses) return shape;

    const bool isIndexed = kind == Compression::Indexed;
    const JsonView older = config[isIndexed ? "compress_rate_csa" : "compress_rate_hca"];
    const JsonView rate = older ? older
                                : config["compress_rates"][isIndexed ? "compressed_sparse_attention"
                                                                     : "heavily_compressed_attention"];
    shape.entries.grouping = {rate.integerOr(isIndexed ? 4 : 128, 1, config_limit::headSize), isIndexed};
    if (isIndexed) {
        shape.ranking = {shape.entries.grouping,
                         config["index_n_heads"].integerOr(64, 1, config_limit::heads),
                         config["index_head_dim"].integerOr(128, 1, config_limit::headSize),
                         config["index_topk"].integerOr(512, 1, config_limit::inner)};
        if (shape.ranking->headSize < shape.entries.rope.width)
            config["index_head_dim"].expect(
                concat("at least the ", shape.entries.rope.width, " elements that turn"));
    }
    return shape;
}

MixtureShape readDeepseekV4Mixture(const LlamaLike& model) {
    const JsonView& config = model.config;
    MixtureShape shape{model.mlp, readRouterRules(eitherKey(config, "n_routed_experts", "num_local_experts"),
                                                  256, config["num_experts_per_tok"], 6, model.layers())};
    shape.expert.bias = false;
    const std::string scores = config["scoring_func"].textOr("sqrtsoftplus");
    if (scores != "sqrtsoftplus" && scores != "sigmoid")
        config["scoring_func"].expectBuiltIn("sqrtsoftplus, sigmoid");
    shape.router.scores =
        scores == "sigmoid" ? RouterRules::Scores::Sigmoid : RouterRules::Scores::RootOfSoftplus;
    shape.router.scale = config["routed_scaling_factor"].numberOr(1.5);
    return shape;
}

Module& addDeepseekV4Mixture(StreamBlock& block, const LlamaLike& model, const MixtureShape& shape,
                             bool isByToken) {
    const int64_t hidden = model.attention.hidden;
    auto& mixture = block.addPart<Mixture>("mlp", model.family + "SparseMoeBlock", hidden, shape);
    mixture.addTokenRouter(model.family + (isByToken ? "HashRouter" : "TopKRouter"),
                           isByToken ? model.traits.vocabulary : 0);
    mixture.addExperts(model.family);
    mixture.useShared(model.addMlp(mixture, "shared_experts", model.mlp.inner));
    return mixture;
}

/// Groups of tokens leave padding out, and so positions do too, even outside generation.
void numberRealTokens(Arguments& arguments) {
    const Value& mask = arguments.keywords[keyword::attentionMask];
    if (mask.isNothing() || arguments.keywords[keyword::positions].isTensor()) return;
    arguments.keywords.set(
        keyword::positions,
        mask.tensor().cumsum(1).slice(1, -arguments.tensor(0).size(1)).sub(1).clamp_min_(0));
}

}  // namespace

std::unique_ptr<Model> buildDeepseekV4(const JsonView& config, const ModelOptions& options) {
    LlamaLike model(config, options, "DeepseekV4",
                    {.vocabulary = 129280,
                     .layers = 43,
                     .heads = 64,
                     .keyValueHeads = 1,
                     .headSize = 512,
                     .positions = 1048576,
                     .turnsPartOfAHead = true});
    nameAsDeepseekV4(model.traits.names);
    model.ropes = readWindowAndEntryRopes(model);
    std::ranges::fill(model.windows, config["sliding_window"].integerOr(128, 1, config_limit::hidden));
    model.mlp.inner = eitherKey(config, "moe_intermediate_size", "intermediate_size")
                          .integerOr(2048, 1, config_limit::inner);
    model.mlp.bias = config["mlp_bias"].flagOr(false);
    model.mlp.limit = readMlpLimit(config);
    const MixtureShape mixture = readDeepseekV4Mixture(model);
    const HyperShape hyper = HyperShape::read(config, model.attention.hidden, model.epsilon, model.family);
    const std::vector<Compression> compressions = readCompressions(config, model.layers());
    const std::vector<JsonView> routers = entriesForLayers(config["mlp_layer_types"], model.layers());

    const auto fillBlock = [&](StreamBlock& block, int64_t layer) {
        auto& attention = block.addPart<CompressedAttention>(
            "self_attn", model.family + "Attention", readCompressedAttention(model, compressions[layer]));
        attention.addChildren();
        const bool isByToken = routers.empty() ? layer < config["num_hash_layers"].integerOr(3)
                                               : readLayerKind(routers[layer], {"moe", "hash_moe"}) == 1;
        finishHyperBlock(block, model, hyper, attention,
                         addDeepseekV4Mixture(block, model, mixture, isByToken));
    };
    const auto addEnds = [&](Stack& stack) {
        Module& norm = model.addNorm(stack, "norm", model.attention.hidden, 1);
        Steps before{addRotary(stack, model.rotaryClass, model.ropes, /*pairsNeighbours=*/true)};
        if (std::ranges::count(compressions, Compression::None) < model.layers())
            before.insert(before.begin(), Step::aside(&numberRealTokens));
        return StreamDecoder::Ends{before, {addWeighingHead(stack, "hc_head", hyper), norm}};
    };
    return StreamDecoder{hyper.streams, fillBlock, addEnds}.build(model);
}

}  // namespace layerlane
