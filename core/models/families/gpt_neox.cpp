#include "core/models/decoder.h"
#include "core/models/families.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mlp.h"

namespace layerlane {

std::unique_ptr<Model> buildGptNeoX(const JsonView& config, const ModelOptions& options) {
    const int64_t hidden = config["hidden_size"].integerOr(6144, 1, config_limit::hidden);
    const int64_t vocabulary = config["vocab_size"].integerOr(50432, 1, config_limit::vocabulary);
    const double epsilon = config["layer_norm_eps"].numberOr(1e-5);
    const bool bias = config["attention_bias"].flagOr(true);
    AttentionShape shape =
        AttentionShape::read(config["num_attention_heads"], 64, hidden, AttentionShape::Sees::Earlier);
    shape.rotation = Rotation();
    const MlpShape feedForward{hidden, config["intermediate_size"].integerOr(24576, 1, config_limit::inner),
                               Activation::read(config["hidden_act"], "gelu"), true};
    // transformers sizes the rotation by it, and the heads not.
    if (config["head_dim"].integerOr(shape.headSize) != shape.headSize)
        config["head_dim"].expectBuiltIn("only hidden_size over num_attention_heads");
    const RopeConfig rope = RopeConfig::read(
        config,
        {shape.headSize, config["max_position_embeddings"].integerOr(2048, 1, config_limit::positions), 1e4,
         0.25, "rotary_emb_base", "rotary_pct"});

    DecoderFrame frame(
        config, options,
        {.vocabulary = vocabulary,
         .positionLimit = rope.positionLimit(),
         .names = {"gpt_neox", {{"embed_out", "lm_head"}}, {"attention.bias", "attention.masked_bias"}},
         .stretchesAfter = rope.stretchesAfter()},
        "GPTNeoXForCausalLM", "GPTNeoXModel");
    Stack& stack = frame.base();
    Module& tokens = stack.addEmbedding("embed_in", vocabulary, hidden);
    stack.addDropout("emb_dropout");
    PartList& blocks = PartList::addTo(stack, "layers");
    for (int64_t left = config["num_hidden_layers"].integerOr(44, 1, config_limit::layers); left > 0;
         --left) {
        auto& block = blocks.append<Chain>("GPTNeoXLayer", hidden);
        Module& first = block.addLayerNorm("input_layernorm", hidden, epsilon);
        Module& second = block.addLayerNorm("post_attention_layernorm", hidden, epsilon);
        block.addDropout("post_attention_dropout");
        block.addDropout("post_mlp_dropout");
        auto& attention = block.addPart<Attention>("attention", "GPTNeoXAttention", shape);
        attention.useJoined(attention.addLinear("query_key_value", hidden, 3 * hidden, bias),
                            !options.hasGgufLayout);
        attention.addOutput("dense", bias);
        auto& mlp = block.addPart<Chain>("mlp", "GPTNeoXMLP", hidden);
        mlp.runs(addPlainMlp(mlp, feedForward, "dense_h_to_4h", "dense_4h_to_h", "act"));
        block.runs(config["use_parallel_residual"].flagOr(true)
                       ? Steps{Step::sum({{first, attention}, {second, mlp}, {}})}
                       : Steps{Step::residual({first, attention}), Step::residual({second, mlp})});
    }
    Module& norm = stack.addLayerNorm("final_layer_norm", hidden, epsilon);
    stack.runs(
        inTurn({{addRotary(stack, "GPTNeoXRotaryEmbedding", {rope}), tokens}, runBlocks(blocks), {norm}}));
    return frame.finish(hidden, {tiesHead(config, options, false) ? &tokens : nullptr});
}

}  // namespace layerlane
