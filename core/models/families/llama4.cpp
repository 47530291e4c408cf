#include "core/models/families.h"
#include "core/models/families/llama_like.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mixture.h"

namespace layerlane {
namespace {

Module& addLlama4Mlp(Composite& parent, const char* name, const MlpShape& shape) {
    return parent.addPart<GatedMlp>(name, "Llama4TextMLP", shape)
        .addChildren({.activation = "activation_fn"});
}

Module& addLlama4Mixture(const LlamaLike& llama, Chain& block) {
    const JsonView& config = llama.config;
    MixtureShape shape{llama.mlp, readRouterRules(config["num_local_experts"], 16,
                                                  config["num_experts_per_tok"], 1, llama.layers())};
    shape.router.scores = RouterRules::Scores::Sigmoid;
    shape.router.normalises = false;
    shape.weighsInputs = true;
    // Quantisers and llama.cpp's converter turn the experts into ordinary Linears.
    if (!llama.options.hasGgufLayout && block.materials().quantisation.name.empty()) {
        shape.projections = MixtureShape::Projections::Joined;
        shape.expert.isTransposed = true;
    }
    auto& mixture = block.addPart<Mixture>("feed_forward", "Llama4TextMoe", llama.attention.hidden, shape);
    mixture.addExperts("Llama4Text");
    mixture.addRouter("router", "Llama4Router");
    mixture.useShared(addLlama4Mlp(mixture, "shared_expert", llama.mlp));
    return mixture;
}

Module& addLlama4Attention(const LlamaLike& llama, Chain& block, int64_t layer, bool turns) {
    const JsonView& config = llama.config;
    AttentionShape shape = llama.attentionOf(layer);
    shape.windowIsChunk = shape.window > 0;
    shape.norms = AttentionShape::Norms::AfterRotation;
    if (!turns) shape.rotation.reset();
    if (!turns && config["attn_temperature_tuning"].flagOr(true)) {
        shape.queryGrowth = config["attn_scale"].numberOr(0.1);
        shape.queryGrowthSpan = config["floor_scale"].integerOr(8192, 1);
    }
    Attention& attention = llama.addAttention(block, shape);
    if (turns && config["use_qk_norm"].flagOr(true)) {
        Module& norm = attention.addPart<WideNorm>("qk_norm", "Llama4TextWeightlessRMSNorm",
                                                   NormShape{shape.headSize, shape.heads, llama.epsilon},
                                                   WideNorm::Scale::None);
        attention.useNorms(norm, norm);
    }
    return attention;
}

}  // namespace

std::unique_ptr<Model> buildLlama4(const JsonView& config, const ModelOptions& options) {
    LlamaLike llama(config, options, "Llama4Text",
                    {.vocabulary = 202048,
                     .hidden = 5120,
                     .inner = 8192,
                     .layers = 48,
                     .heads = 40,
                     .keyValueHeads = 8,
                     .headSize = 128,
                     .positions = 131072,
                     .epsilon = 1e-5,
                     .theta = 5e5});
    llama.generatorClass = "Llama4ForCausalLM";
    llama.queryKeyValueBias = llama.outputBias = config["attention_bias"].flagOr(false);
    llama.pairsNeighbours = true;
    llama.traits.names.experts = StoredNames::Experts::JoinedAndSavedWhole;

    const std::vector<bool> turns = llama.readTurningLayers();
    const JsonView chunkSize = config["attention_chunk_size"];
    const int64_t chunk = chunkSize.integerOr(chunkSize.exists() ? 0 : 8192, 1, config_limit::positions);
    std::ranges::transform(llama.readKinds("layer_types", {"full_attention", "chunked_attention"},
                                           [&](int64_t layer) { return turns[layer]; }),
                           llama.windows.begin(), [&](size_t kind) { return kind == 1 ? chunk : 0; });

    MlpShape dense = llama.mlp;
    dense.inner = config["intermediate_size_mlp"].integerOr(16384, 1, config_limit::inner);
    const int64_t every = config["interleave_moe_layer_step"].integerOr(1, 1);
    const JsonView listed = config["moe_layers"];
    const std::vector<int64_t> sparse = listed ? listed.integers() : std::vector<int64_t>();
    return llama.build([&](Chain& block, int64_t layer) {
        Module& attention = addLlama4Attention(llama, block, layer, turns[layer]);
        const bool isSparse = listed ? std::ranges::count(sparse, layer) > 0 : (layer + 1) % every == 0;
        llama.finishBlock(
            block, attention,
            isSparse ? addLlama4Mixture(llama, block) : addLlama4Mlp(block, "feed_forward", dense));
    });
}

}  // namespace layerlane
