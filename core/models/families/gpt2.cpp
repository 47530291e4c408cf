// GPT-2, and GPT-J, whose config and names follow it.

#include <cmath>

#include "core/base/module_path.h"
#include "core/models/decoder.h"
#include "core/models/families.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mlp.h"

namespace layerlane {
namespace {

struct GptConfig {
    struct Defaults {
        int64_t vocabulary;
        int64_t hidden;
        int64_t layers;
        int64_t heads;
        int64_t positions;
    };

    GptConfig(const JsonView& config, const Defaults& defaults)
        : hidden(
              eitherKey(config, "n_embd", "hidden_size").integerOr(defaults.hidden, 1, config_limit::hidden)),
          layers(eitherKey(config, "n_layer", "num_hidden_layers")
                     .integerOr(defaults.layers, 1, config_limit::layers)),
          epsilon(config["layer_norm_epsilon"].numberOr(1e-5)),
          attention(AttentionShape::read(eitherKey(config, "n_head", "num_attention_heads"), defaults.heads,
                                         hidden, AttentionShape::Sees::Earlier)),
          mlp{hidden, config["n_inner"].integerOr(4 * hidden, 1, config_limit::inner),
              Activation::read(config["activation_function"], "gelu_new"), true},
          traits{
              .vocabulary = config["vocab_size"].integerOr(defaults.vocabulary, 1, config_limit::vocabulary),
              .positionLimit = eitherKey(config, "n_positions", "max_position_embeddings")
                                   .integerOr(defaults.positions, 1, config_limit::positions),
              .names = {"transformer"}} {}

    int64_t hidden;
    int64_t layers;
    double epsilon;
    AttentionShape attention;
    MlpShape mlp;
    ModelTraits traits;
    /// Whether every Conv1D is stored as a Linear's matrix would be.
    bool storesLinears = false;
};

/// bitsandbytes turns a Conv1D into a Linear.
Module& addConv1D(Composite& parent, const char* name, int64_t inputs, int64_t outputs) {
    if (parent.materials().replacesConv1D(joinPath(parent.path(), name), inputs, outputs))
        return parent.addLinear(name, inputs, outputs);
    return parent.add<Conv1D>(name, inputs, outputs, parent.dtype());
}

void fillGpt2Block(Chain& block, const GptConfig& gpt) {
    const auto addProjection = [&](Composite& parent, const char* name, int64_t inputs,
                                   int64_t outputs) -> Module& {
        return gpt.storesLinears ? parent.addLinear(name, inputs, outputs)
                                 : addConv1D(parent, name, inputs, outputs);
    };
    Module& first = block.addLayerNorm("ln_1", gpt.hidden, gpt.epsilon);
    auto& attention = block.addPart<Attention>("attn", "GPT2Attention", gpt.attention);
    attention.useJoined(addProjection(attention, "c_attn", gpt.hidden, 3 * gpt.hidden));
    attention.useOutput(addProjection(attention, "c_proj", gpt.hidden, gpt.hidden));
    attention.addDropout("attn_dropout");
    attention.addDropout("resid_dropout");
    Module& second = block.addLayerNorm("ln_2", gpt.hidden, gpt.epsilon);
    auto& mlp = block.addPart<Chain>("mlp", "GPT2MLP", gpt.hidden);
    Module& up = addProjection(mlp, "c_fc", gpt.hidden, gpt.mlp.inner);
    Module& down = addProjection(mlp, "c_proj", gpt.mlp.inner, gpt.hidden);
    mlp.runs({up, mlp.addActivation("act", gpt.mlp.activation, gpt.mlp.inner), down}).addDropout("dropout");
    block.runs({Step::residual({first, attention}), Step::residual({second, mlp})});
}

void fillGptJBlock(Chain& block, const GptConfig& gpt) {
    using enum Attention::Part;
    Module& norm = block.addLayerNorm("ln_1", gpt.hidden, gpt.epsilon);
    auto& attention = block.addPart<Attention>("attn", "GPTJAttention", gpt.attention);
    attention.addProjections({{{Key, "k_proj", false}, {Value, "v_proj", false}, {Query, "q_proj", false}}});
    attention.addOutput("out_proj", false);
    attention.addDropout("resid_dropout");
    auto& mlp = block.addPart<Chain>("mlp", "GPTJMLP", gpt.hidden);
    mlp.runs(addPlainMlp(mlp, gpt.mlp, "fc_in", "fc_out", "act")).addDropout("dropout");
    block.runs({Step::residual({norm, Step::sum({{attention}, {mlp}})})});
}

}  // namespace

std::unique_ptr<Model> buildGpt2(const JsonView& config, const ModelOptions& options) {
    GptConfig gpt(config, {50257, 768, 12, 12, 1024});
    gpt.storesLinears = options.hasGgufLayout;
    DecoderFrame frame(config, options, gpt.traits, "GPT2LMHeadModel", "GPT2Model");
    Stack& stack = frame.base();
    Module& tokens = stack.addEmbedding("wte", gpt.traits.vocabulary, gpt.hidden);
    Module& positions = stack.addEmbedding("wpe", gpt.traits.positionLimit, gpt.hidden);
    stack.addDropout("drop");
    PartList& blocks = PartList::addTo(stack, "h");
    const double scale = config["scale_attn_weights"].flagOr(true)
                             ? 1 / std::sqrt(static_cast<double>(gpt.attention.headSize))
                             : 1;
    const bool scalesByDepth = config["scale_attn_by_inverse_layer_idx"].flagOr(false);
    for (int64_t layer = 0; layer < gpt.layers; ++layer) {
        gpt.attention.scale = scale / static_cast<double>(scalesByDepth ? layer + 1 : 1);
        fillGpt2Block(blocks.append<Chain>("GPT2Block", gpt.hidden), gpt);
    }
    stack.runs(inTurn({{tokens, addPositions(stack, positions)},
                       runBlocks(blocks),
                       {stack.addLayerNorm("ln_f", gpt.hidden, gpt.epsilon)}}));
    return frame.finish(gpt.hidden, {tiesHead(config, options, true) ? &tokens : nullptr});
}

std::unique_ptr<Model> buildGptJ(const JsonView& config, const ModelOptions& options) {
    GptConfig gpt(config, {50400, 4096, 28, 16, 2048});
    gpt.attention.rotation = Rotation{.pairsNeighbours = true};
    const JsonView turned = config["rotary_dim"];
    const RopeConfig rope{turned.integerOr(turned.exists() ? gpt.attention.headSize : 64, 2)};
    if (rope.width % 2 != 0 || rope.width > gpt.attention.headSize)
        turned.expect("an even number within a head's size");

    DecoderFrame frame(config, options, gpt.traits, "GPTJForCausalLM", "GPTJModel");
    Stack& stack = frame.base();
    Module& tokens = stack.addEmbedding("wte", gpt.traits.vocabulary, gpt.hidden);
    stack.addDropout("drop");
    PartList& blocks = PartList::addTo(stack, "h");
    for (int64_t layer = 0; layer < gpt.layers; ++layer)
        fillGptJBlock(blocks.append<Chain>("GPTJBlock", gpt.hidden), gpt);
    Module& norm = stack.addLayerNorm("ln_f", gpt.hidden, gpt.epsilon);
    stack.runs(
        inTurn({{addRotary(stack, "GPTJRotaryEmbedding", {rope}, true), tokens}, runBlocks(blocks), {norm}}));
    return frame.finish(gpt.hidden,
                        {.table = tiesHead(config, options, false) ? &tokens : nullptr, .bias = true});
}

}  // namespace layerlane
