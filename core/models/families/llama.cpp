// Llama and the families that differ from it only by configuration.

#include "core/models/families.h"
#include "core/models/families/llama_like.h"

namespace layerlane {
namespace {

void readQwenWindows(LlamaLike& qwen) {
    const int64_t firstSliding = qwen.config["max_window_layers"].integerOr(28);
    qwen.readWindows(qwen.config["use_sliding_window"].flagOr(false) ? qwen.readWindow(4096) : 0,
                     [&](int64_t layer) { return layer >= firstSliding; });
}

}  // namespace

std::unique_ptr<Model> buildLlama(const JsonView& config, const ModelOptions& options) {
    LlamaLike llama(config, options, "Llama", {});
    llama.queryKeyValueBias = llama.outputBias = config["attention_bias"].flagOr(false);
    llama.mlp.bias = config["mlp_bias"].flagOr(false);
    llama.interleavesHeads = options.hasGgufLayout;
    return llama.build();
}

std::unique_ptr<Model> buildMistral(const JsonView& config, const ModelOptions& options) {
    LlamaLike mistral(config, options, "Mistral", {.inner = 14336, .keyValueHeads = 8, .positions = 131072});
    // Given layer_types, transformers loads it as a Ministral, which differs in nothing else.
    const int64_t window = mistral.readWindow(4096);
    mistral.readWindows(window, [](int64_t /*layer*/) { return true; });
    // A chunk's size would stand in for the window in transformers' cache.
    if (window == 0 && !config["layer_types"].exists() && config["attention_chunk_size"])
        config["attention_chunk_size"].expectBuiltIn("mistral only without it");
    mistral.interleavesHeads = options.hasGgufLayout;
    return mistral.build();
}

std::unique_ptr<Model> buildQwen2(const JsonView& config, const ModelOptions& options) {
    LlamaLike qwen(config, options, "Qwen2",
                   {.vocabulary = 151936, .inner = 22016, .keyValueHeads = 32, .positions = 32768});
    qwen.queryKeyValueBias = true;
    readQwenWindows(qwen);
    return qwen.build();
}

std::unique_ptr<Model> buildQwen3(const JsonView& config, const ModelOptions& options) {
    LlamaLike qwen(
        config, options, "Qwen3",
        {.vocabulary = 151936, .inner = 22016, .keyValueHeads = 32, .headSize = 128, .positions = 32768});
    qwen.queryKeyValueBias = qwen.outputBias = config["attention_bias"].flagOr(false);
    qwen.normsQueriesAndKeys = true;
    readQwenWindows(qwen);
    return qwen.build();
}

std::unique_ptr<Model> buildSmolLm3(const JsonView& config, const ModelOptions& options) {
    LlamaLike smol(config, options, "SmolLM3",
                   {.vocabulary = 128256,
                    .hidden = 2048,
                    .layers = 36,
                    .heads = 16,
                    .keyValueHeads = 4,
                    .positions = 32768,
                    .theta = 2e6,
                    .ties = true});
    smol.queryKeyValueBias = smol.outputBias = config["attention_bias"].flagOr(false);
    smol.mlp.bias = config["mlp_bias"].flagOr(false);
    smol.interleavesHeads = options.hasGgufLayout;
    const std::vector<bool> turns = smol.readTurningLayers();
    const bool slides = config["use_sliding_window"].flagOr(false);
    smol.readWindows(smol.readWindow(0), [&](int64_t layer) { return slides && !turns[layer]; });
    return smol.build([&](Chain& block, int64_t layer) {
        AttentionShape shape = smol.attentionOf(layer);
        if (!turns[layer]) shape.rotation.reset();
        Module& attention = smol.addAttention(block, shape);
        smol.finishBlock(block, attention, smol.addMlp(block));
    });
}

}  // namespace layerlane
