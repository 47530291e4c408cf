#include <ATen/ATen.h>

#include "core/models/decoder.h"
#include "core/models/families.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mlp.h"

namespace layerlane {
namespace {

constexpr int64_t optPositionOffset = 2;
constexpr double optEpsilon = 1e-5;

/// Padding takes no positions, even in a plain forward pass.
at::Tensor optPositions(const Arguments& arguments) {
    const Value& mask = arguments.keywords[keyword::attentionMask];
    const bool counts = mask.isTensor() && arguments.keywords[keyword::positions].isNothing();
    return (counts ? mask.tensor().ne(0).cumsum(1).slice(1, -arguments.tensor(0).size(1)) - 1
                   : positionsOf(arguments)) +
           optPositionOffset;
}

void fillOptBlock(Chain& block, const AttentionShape& shape, const MlpShape& mlp, bool normsFirst) {
    using enum Attention::Part;
    auto& attention = block.addPart<Attention>("self_attn", "OPTAttention", shape);
    attention.addProjections(
        {{{Key, "k_proj", mlp.bias}, {Value, "v_proj", mlp.bias}, {Query, "q_proj", mlp.bias}}});
    attention.addOutput("out_proj", mlp.bias);
    Module& activation = block.addActivation("activation_fn", mlp.activation, mlp.inner);
    Module& first = block.addLayerNorm("self_attn_layer_norm", mlp.hidden, optEpsilon);
    Module& up = block.addLinear("fc1", mlp.hidden, mlp.inner, mlp.bias);
    Module& down = block.addLinear("fc2", mlp.inner, mlp.hidden, mlp.bias);
    Module& second = block.addLayerNorm("final_layer_norm", mlp.hidden, optEpsilon);
    block.runs(
        normsFirst
            ? Steps{Step::residual({first, attention}), Step::residual({second, up, activation, down})}
            : Steps{Step::residual({attention}), first, Step::residual({up, activation, down}), second});
}

}  // namespace

std::unique_ptr<Model> buildOpt(const JsonView& config, const ModelOptions& options) {
    if (!config["layer_norm_elementwise_affine"].flagOr(true))
        config["layer_norm_elementwise_affine"].expectBuiltIn("only true");
    const int64_t hidden = config["hidden_size"].integerOr(768, 1, config_limit::hidden);
    const int64_t embedded = config["word_embed_proj_dim"].integerOr(hidden, 1, config_limit::hidden);
    const bool normsFirst = config["do_layer_norm_before"].flagOr(true);
    const AttentionShape attention =
        AttentionShape::read(config["num_attention_heads"], 12, hidden, AttentionShape::Sees::Earlier);
    const MlpShape mlp{hidden, config["ffn_dim"].integerOr(3072, 1, config_limit::inner),
                       Activation::read(config["activation_function"], "relu"),
                       config["enable_bias"].flagOr(true)};
    const ModelTraits traits{
        .vocabulary = config["vocab_size"].integerOr(50272, 1, config_limit::vocabulary),
        .positionLimit = config["max_position_embeddings"].integerOr(2048, 1, config_limit::positions),
        .names = {"model"}};

    DecoderFrame frame(config, options, traits, "OPTForCausalLM", "OPTModel");
    Stack& holder = frame.base();
    auto& stack = holder.addPart<Stack>("decoder", "OPTDecoder");
    Module& tokens = stack.addEmbedding("embed_tokens", traits.vocabulary, embedded);
    Module& positions =
        stack.add<Renamed<Embedding>>("embed_positions", "OPTLearnedPositionalEmbedding",
                                      traits.positionLimit + optPositionOffset, hidden, stack.dtype());
    stack.holds(positions, stack.bytes(hidden));
    Module* narrow = embedded != hidden ? &stack.addLinear("project_out", hidden, embedded, false) : nullptr;
    Module* widen = embedded != hidden ? &stack.addLinear("project_in", embedded, hidden, false) : nullptr;
    const bool hasNorm = normsFirst && !config["_remove_final_layer_norm"].flagOr(false);
    Module* norm = hasNorm ? &stack.addLayerNorm("final_layer_norm", hidden, optEpsilon) : nullptr;
    PartList& blocks = PartList::addTo(stack, "layers");
    for (int64_t left = config["num_hidden_layers"].integerOr(12, 1, config_limit::layers); left > 0; --left)
        fillOptBlock(blocks.append<Chain>("OPTDecoderLayer", hidden), attention, mlp, normsFirst);
    stack.runs(inTurn(
        {{tokens, widen, Step::addRows(positions, &optPositions)}, runBlocks(blocks), {norm, narrow}}));
    holder.runs({stack});
    return frame.finish(embedded, {tiesHead(config, options, true) ? &tokens : nullptr});
}

}  // namespace layerlane
