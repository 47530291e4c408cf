#include <ATen/ATen.h>

#include "core/models/families.h"
#include "core/models/families/llama_like.h"
#include "core/models/parts/mixture.h"

namespace layerlane {
namespace {

MixtureShape readGptOssExperts(const LlamaLike& model) {
    const JsonView& config = model.config;
    MixtureShape shape{model.mlp, readRouterRules(eitherKey(config, "num_local_experts", "num_experts"), 128,
                                                  config["num_experts_per_tok"], 4, model.layers())};
    MlpShape& expert = shape.expert;
    const double steepness = config["swiglu_alpha"].numberOr(1.702);
    expert.activation = Activation::ofCurve("SwiGLU", gpu::Curve::SteepSigmoid, steepness);
    expert.limit = config["swiglu_limit"].numberOr(7);
    if (expert.limit <= 0) config["swiglu_limit"].expect("a number above 0");
    expert.upOffset = 1;
    expert.bias = true;
    if (model.options.hasGgufLayout) return shape;
    shape.projections = MixtureShape::Projections::Joined;
    expert.isInterleaved = true;
    expert.isTransposed = !config["quantization_config"];
    return shape;
}

}  // namespace

std::unique_ptr<Model> buildGptOss(const JsonView& config, const ModelOptions& options) {
    LlamaLike oss(config, options, "GptOss",
                  {.vocabulary = 201088,
                   .hidden = 2880,
                   .inner = 2880,
                   .layers = 36,
                   .heads = 64,
                   .keyValueHeads = 8,
                   .headSize = 64,
                   .positions = 131072,
                   .epsilon = 1e-5,
                   .theta = 150000});
    if (!config["rope_parameters"] && !config["rope_scaling"]) {
        const Json yarn = {{"rope_type", "yarn"},
                           {"factor", 32},
                           {"truncate", false},
                           {"original_max_position_embeddings", 4096}};
        oss.ropes = {RopeConfig::read(config, config.asMember("rope_parameters", yarn), oss.ropeDefaults)};
    }
    oss.queryKeyValueBias = oss.outputBias = config["attention_bias"].flagOr(true);
    oss.readWindows(oss.readWindow(128), [](int64_t layer) { return layer % 2 == 0; });
    oss.useWideNorms(WideNorm::Scale::Weight);
    oss.traits.names.experts = StoredNames::Experts::JoinedAndSavedWhole;
    const MixtureShape shape = readGptOssExperts(oss);
    return oss.build([&](Chain& block, int64_t layer) {
        Attention& attention = oss.addAttention(block, layer);
        attention.addSinks();
        auto& mixture = block.addPart<Mixture>("mlp", "GptOssMLP", oss.attention.hidden, shape);
        // A softmax of the best logits equals the best of a softmax, scaled to add up to 1.
        mixture.addRouter("router", "GptOssTopKRouter", true);
        mixture.addExperts("GptOss");
        oss.finishBlock(block, attention, mixture);
    });
}

}  // namespace layerlane
