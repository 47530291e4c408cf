// The text models of Qwen3-VL, dense and mixture. Their rope has three axes, which on text all hold the same
// position, so it is the plain one.

#include "core/base/strings.h"
#include "core/models/families.h"
#include "core/models/families/qwen_mixture.h"

namespace layerlane {
namespace {

LlamaLike readQwen3Vl(const JsonView& config, const ModelOptions& options, const std::string& family,
                      LlamaLike::Defaults defaults) {
    defaults.vocabulary = 151936;
    defaults.positions = 128000;
    defaults.theta = 5e5;
    LlamaLike qwen(config, options, family, defaults);
    qwen.queryKeyValueBias = qwen.outputBias = config["attention_bias"].flagOr(false);
    qwen.normsQueriesAndKeys = true;
    return qwen;
}

/// The published experts are in two tensors, each with its inputs before its outputs. transformers also takes
/// them the other way round, which only their shapes show. Quantisers make ordinary Linears of them.
void followStoredExperts(const Chain& block, MixtureShape& shape) {
    using enum MixtureShape::Projections;
    const Materials& materials = block.materials();
    shape.projections = materials.quantisation.name.empty() ? Joined : Apart;
    shape.expert.isTransposed = shape.projections == Joined;
    if (!materials.stored) return;
    const auto isStoredAs = [&](const char* name, const std::vector<int64_t>& sizes) {
        const auto found =
            findStored(*materials.stored, concat(block.path(), ".mlp.experts.0.", name, ".weight"),
                       materials.basePrefix);
        return found != materials.stored->end() && found->second.shape == sizes;
    };
    const int64_t hidden = shape.expert.hidden;
    const int64_t inner = shape.expert.inner;
    const bool isUpright =
        isStoredAs("gate_up_proj", {2 * inner, hidden}) && isStoredAs("down_proj", {hidden, inner});
    shape.expert.isTransposed = !isUpright && isStoredAs("gate_up_proj", {hidden, 2 * inner});
    shape.projections = isUpright || shape.expert.isTransposed ? Joined : Apart;
}

}  // namespace

std::unique_ptr<Model> buildQwen3VlText(const JsonView& config, const ModelOptions& options) {
    return readQwen3Vl(config, options, "Qwen3VLText", {.inner = 22016, .keyValueHeads = 32, .headSize = 128})
        .build();
}

std::unique_ptr<Model> buildQwen3VlMoeText(const JsonView& config, const ModelOptions& options) {
    LlamaLike qwen =
        readQwen3Vl(config, options, "Qwen3VLMoeText",
                    {.hidden = 2048, .inner = 5632, .layers = 24, .heads = 16, .keyValueHeads = 16});
    qwen.traits.names.experts = StoredNames::Experts::JoinedAndSavedWhole;
    QwenMixture mixture(qwen, {.experts = 60, .chosen = 4, .inner = 1408});
    // Its router never reads norm_topk_prob.
    mixture.shape().router.normalises = true;
    return qwen.build([&](Chain& block, int64_t layer) {
        Module& attention = qwen.addAttention(block, layer);
        followStoredExperts(block, mixture.shape());
        qwen.finishBlock(block, attention, mixture.addTo(block, layer));
    });
}

}  // namespace layerlane
