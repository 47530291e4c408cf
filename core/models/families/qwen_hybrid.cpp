// Qwen3-Next, and Qwen3.5 and later: gated delta-nets, with gated attention in every fourth layer.

#include "core/models/families.h"
#include "core/models/families/qwen_mixture.h"
#include "core/models/parts/delta_net.h"

namespace layerlane {
namespace {

/// `sizes` has the family's defaults, but for those that all of them share.
LlamaLike readQwenHybrid(const JsonView& config, const ModelOptions& options, const char* name,
                         LlamaLike::Defaults sizes) {
    sizes.heads = 16;
    sizes.headSize = 256;
    sizes.positions = 32768;
    sizes.turnsPartOfAHead = true;
    sizes.turnedShare = 0.25;
    LlamaLike qwen(config, options, name, sizes);
    qwen.queryKeyValueBias = qwen.outputBias = config["attention_bias"].flagOr(false);
    qwen.normsQueriesAndKeys = true;
    qwen.attention.hasOutputGate = true;
    qwen.useWideNorms(WideNorm::Scale::OnePlusWeight);
    qwen.traits.names.unused.emplace_back("mtp");
    return qwen;
}

/// Without `mixture`, every layer has a plain MLP.
std::unique_ptr<Model> buildQwenHybrid(const LlamaLike& qwen, const QwenMixture* mixture,
                                       bool isJoinedByKeyHead) {
    const std::vector<size_t> attends =
        qwen.readKinds("layer_types", {"linear_attention", "full_attention"}, [&](int64_t layer) {
            return (layer + 1) % qwen.config["full_attention_interval"].integerOr(4, 1) == 0;
        });
    DeltaNetShape deltaNet = DeltaNetShape::read(qwen.config, qwen.attention.hidden, qwen.epsilon);
    deltaNet.isJoinedByKeyHead = isJoinedByKeyHead;
    deltaNet.hasGgufLayout = qwen.options.hasGgufLayout;
    return qwen.build([&](Chain& block, int64_t layer) {
        Module* mixer = nullptr;
        if (attends[layer] == 1) {
            mixer = &qwen.addAttention(block, layer);
        } else {
            mixer = &block.addPart<DeltaNet>("linear_attn", qwen.family + "GatedDeltaNet", deltaNet)
                         .addChildren(qwen.family);
        }
        qwen.finishBlock(block, *mixer,
                         mixture != nullptr ? mixture->addTo(block, layer) : qwen.addMlp(block));
    });
}

LlamaLike readQwen35(const JsonView& config, const ModelOptions& options, const char* name,
                     const LlamaLike::Defaults& sizes) {
    LlamaLike qwen = readQwenHybrid(config, options, name, sizes);
    qwen.stackClass = qwen.family + "TextModel";
    qwen.rotaryClass = qwen.family + "TextRotaryEmbedding";
    return qwen;
}

}  // namespace

std::unique_ptr<Model> buildQwen3Next(const JsonView& config, const ModelOptions& options) {
    const LlamaLike qwen = readQwenHybrid(
        config, options, "Qwen3Next",
        {.vocabulary = 151936, .hidden = 2048, .inner = 5632, .layers = 48, .keyValueHeads = 2});
    const QwenMixture mixture(
        qwen, {.experts = 512, .chosen = 10, .inner = 512, .normalises = true, .sharedInner = 512});
    return buildQwenHybrid(qwen, &mixture, true);
}

std::unique_ptr<Model> buildQwen35(const JsonView& config, const ModelOptions& options) {
    return buildQwenHybrid(
        readQwen35(config, options, "Qwen3_5", {.vocabulary = 248320, .inner = 12288, .keyValueHeads = 4}),
        nullptr, false);
}

std::unique_ptr<Model> buildQwen35Moe(const JsonView& config, const ModelOptions& options) {
    const LlamaLike qwen =
        readQwen35(config, options, "Qwen3_5Moe",
                   {.vocabulary = 248320, .hidden = 2048, .layers = 40, .keyValueHeads = 2});
    const QwenMixture mixture(
        qwen, {.experts = 256, .chosen = 8, .inner = 512, .readsOlderKeys = false, .sharedInner = 512});
    return buildQwenHybrid(qwen, &mixture, false);
}

}  // namespace layerlane
