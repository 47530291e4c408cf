#include <ATen/ATen.h>

#include "core/models/decoder.h"
#include "core/models/families.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/convolution.h"
#include "core/models/parts/mlp.h"

namespace layerlane {
namespace {

constexpr double whisperEpsilon = 1e-5;

Module& addWhisperAttention(Chain& block, const char* name, const AttentionShape& shape) {
    using enum Attention::Part;
    auto& attention = block.addPart<Attention>(name, "WhisperAttention", shape);
    attention.addProjections({{{Key, "k_proj", false}, {Value, "v_proj"}, {Query, "q_proj"}}});
    attention.addOutput("out_proj", true);
    return attention;
}

Step addWhisperMlp(Chain& block, const MlpShape& mlp, Module& activation) {
    Module& up = block.addLinear("fc1", mlp.hidden, mlp.inner);
    Module& down = block.addLinear("fc2", mlp.inner, mlp.hidden);
    return Step::residual(
        {block.addLayerNorm("final_layer_norm", mlp.hidden, whisperEpsilon), up, activation, down});
}

Module& addWhisperEncoder(Stack& holder, const JsonView& config, MlpShape mlp, int64_t bands,
                          int64_t positions) {
    const int64_t hidden = mlp.hidden;
    mlp.inner = config["encoder_ffn_dim"].integerOr(1536, 1, config_limit::inner);
    // transformers has two other names for it.
    const char* heads = config["num_key_value_heads"] ? "num_key_value_heads" : "num_attention_heads";
    const AttentionShape shape = AttentionShape::read(eitherKey(config, "encoder_attention_heads", heads), 6,
                                                      hidden, AttentionShape::Sees::All);
    auto& stack = holder.addPart<Stack>("encoder", "WhisperEncoder");
    stack.setCalls({positions, false});
    auto& first =
        stack.addPart<Convolution>("conv1", "Conv1d", Convolution::Shape{bands, hidden, {3}, {1}, 1});
    first.setCalls({2 * positions, false});
    auto& second =
        stack.addPart<Convolution>("conv2", "Conv1d", Convolution::Shape{hidden, hidden, {3}, {2}, 1});
    Module& table = stack.addEmbedding("embed_positions", positions, hidden);
    stack.holds(table, stack.bytes(hidden));
    PartList& blocks = PartList::addTo(stack, "layers");
    for (int64_t left =
             eitherKey(config, "encoder_layers", "num_hidden_layers").integerOr(4, 1, config_limit::layers);
         left > 0; --left) {
        auto& block = blocks.append<Chain>("WhisperEncoderLayer", hidden);
        Module& attention = addWhisperAttention(block, "self_attn", shape);
        Module& norm = block.addLayerNorm("self_attn_layer_norm", hidden, whisperEpsilon);
        block.runs(
            {Step::residual({norm, attention}),
             addWhisperMlp(block, mlp, block.addActivation("activation_fn", mlp.activation, mlp.inner))});
    }
    const Step gelu([](at::Tensor x, Arguments&) { return at::gelu_(x); }, {});
    const auto allPositions = [positions](const Arguments&) {
        return at::arange(positions, at::kLong).unsqueeze(0);
    };
    return stack.runs(
        {Step([](const at::Tensor& features, Arguments&) { return features.transpose(1, 2); }, {}), first,
         gelu, second, gelu, Step::addRows(table, allPositions), blocks,
         stack.addLayerNorm("layer_norm", hidden, whisperEpsilon)});
}

void fillWhisperDecoderBlock(Chain& block, AttentionShape shape, const MlpShape& mlp) {
    Module& self = addWhisperAttention(block, "self_attn", shape);
    Module& activation = block.addActivation("activation_fn", mlp.activation, mlp.inner);
    Module& first = block.addLayerNorm("self_attn_layer_norm", mlp.hidden, whisperEpsilon);
    shape.sees = AttentionShape::Sees::Encoder;
    Module& cross = addWhisperAttention(block, "encoder_attn", shape);
    Module& second = block.addLayerNorm("encoder_attn_layer_norm", mlp.hidden, whisperEpsilon);
    block.runs({Step::residual({first, self}), Step::residual({second, cross}),
                addWhisperMlp(block, mlp, activation)});
}

}  // namespace

std::unique_ptr<Model> buildWhisper(const JsonView& config, const ModelOptions& options) {
    const HeadClasses classes{"WhisperForConditionalGeneration", "", "", {"ForConditionalGeneration"}};
    const Head head = readHead(config, options, classes);
    const int64_t hidden =
        eitherKey(config, "d_model", "hidden_size").integerOr(384, 1, config_limit::hidden);
    const int64_t bands = config["num_mel_bins"].integerOr(80, 1, config_limit::channels);
    const MlpShape mlp{hidden, config["decoder_ffn_dim"].integerOr(1536, 1, config_limit::inner),
                       Activation::read(config["activation_function"], "gelu")};
    AttentionShape shape =
        AttentionShape::read(config["decoder_attention_heads"], 6, hidden, AttentionShape::Sees::Earlier);
    shape.sourcePositions = config["max_source_positions"].integerOr(1500, 1, config_limit::inner);
    ModelTraits traits{
        .task = Task::Transcribe,
        .vocabulary = config["vocab_size"].integerOr(51865, 1, config_limit::vocabulary),
        .positionLimit = config["max_target_positions"].integerOr(448, 1, config_limit::positions),
        .names = {"model"},
        .featureShape = {bands, 2 * shape.sourcePositions}};
    traits.startToken = config["decoder_start_token_id"].integerOr(
        std::min<int64_t>(50257, traits.vocabulary - 1), 0, traits.vocabulary - 1);

    auto model = Model::make(classes.of(head), config, options, traits);
    auto& holder = model->addPart<Stack>("model", "WhisperModel");
    Module& encoder = addWhisperEncoder(holder, config, mlp, bands, shape.sourcePositions);
    auto& stack = holder.addPart<Stack>("decoder", "WhisperDecoder");
    stack.attendsTo(shape.sourcePositions, hidden);
    Module& tokens = stack.addEmbedding("embed_tokens", traits.vocabulary, hidden);
    Module& positions = stack.add<Renamed<Embedding>>("embed_positions", "WhisperPositionalEmbedding",
                                                      traits.positionLimit, hidden, stack.dtype());
    PartList& blocks = PartList::addTo(stack, "layers");
    for (int64_t left = config["decoder_layers"].integerOr(4, 1, config_limit::layers); left > 0; --left)
        fillWhisperDecoderBlock(blocks.append<Chain>("WhisperDecoderLayer", hidden), shape, mlp);
    stack.runs(inTurn({{tokens, addPositions(stack, positions)},
                       runBlocks(blocks),
                       {stack.addLayerNorm("layer_norm", hidden, whisperEpsilon)}}));
    runDecoder(*model, {holder.runs(encodeThenDecode(encoder, stack))},
               model->addHead("proj_out", hidden, traits.vocabulary,
                              tiesHead(config, options, true) ? &tokens : nullptr));
    return model;
}

}  // namespace layerlane
