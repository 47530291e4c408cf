// Qwen3.8-Flash-Next: Qwen3.5's layers on gated streams, with sparse attention and a table of n-grams.

#include <set>

#include "core/base/strings.h"
#include "core/models/families.h"
#include "core/models/families/qwen_mixture.h"
#include "core/models/families/stream_decoder.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/delta_net.h"
#include "core/models/parts/ngram_layer.h"
#include "core/models/parts/pooled_indexer.h"

namespace layerlane {
namespace {

constexpr size_t mostNGramLayers = 16;

Module& addSparseQwenAttention(StreamBlock& block, const LlamaLike& qwen, int64_t layer) {
    const JsonView& config = qwen.config;
    if (config["indexer_kv_heads"].integer() != 1) config["indexer_kv_heads"].expect("1");
    const int64_t turned = qwen.ropes.front().width;
    const GroupRanking ranking = PooledIndexer::readRanking(
        config["indexer_n_heads"].integer(1, config_limit::heads),
        config["indexer_head_dim"].integer(turned, config_limit::headSize), config["indexer_budget"], 0,
        config["indexer_compress_ratio"].integer(1, config_limit::headSize));
    Attention& attention = qwen.addAttention(block, layer);
    attention.useIndexer(
        addAveragingIndexer(attention, qwen.family, ranking, qwen.attention.hidden, turned, qwen.epsilon),
        PooledIndexer::chosenKeys(ranking));
    return attention;
}

/// The layers that have a table, counted from 1.
std::set<int64_t> readNGramLayers(const LlamaLike& qwen) {
    const JsonView listed = qwen.config["ple_layer_ids"];
    const std::vector<int64_t> numbers = listed ? listed.integers(1, qwen.layers()) : std::vector<int64_t>();
    if (numbers.size() > mostNGramLayers)
        listed.expect(concat("a list of at most ", mostNGramLayers, " layers"));
    return {numbers.begin(), numbers.end()};
}

}  // namespace

std::unique_ptr<Model> buildQwen4Exp(const JsonView& config, const ModelOptions& options) {
    LlamaLike qwen(config, options, "Qwen4ExpText",
                   {.vocabulary = 248320,
                    .hidden = 2048,
                    .layers = 40,
                    .heads = 16,
                    .keyValueHeads = 2,
                    .headSize = 256,
                    .positions = 32768,
                    .turnsPartOfAHead = true});
    const int64_t hidden = qwen.attention.hidden;
    qwen.generatorClass = "Qwen4ExpForCausalLM";
    qwen.queryKeyValueBias = qwen.outputBias = config["attention_bias"].flagOr(false);
    qwen.normsQueriesAndKeys = true;
    qwen.attention.hasOutputGate = true;
    qwen.useWideNorms(WideNorm::Scale::OnePlusWeight);
    qwen.traits.names.unused.emplace_back("mtp");

    const std::vector<size_t> attends = qwen.readKinds(
        "layer_types", {"linear_attention", "indexed_attention", "full_attention"},
        [&](int64_t layer) { return (layer + 1) % config["full_attention_interval"].integerOr(4, 1) == 0; });
    DeltaNetShape deltaNet = DeltaNetShape::read(config, hidden, qwen.epsilon);
    deltaNet.gateActivation = Activation::read(eitherKey(config, "hidden_act", "output_gate_type"), "silu");
    deltaNet.hasGgufLayout = options.hasGgufLayout;
    const QwenMixture mixture(qwen, {.experts = 512,
                                     .chosen = 10,
                                     .inner = 512,
                                     .normalises = true,
                                     .sharedInner = 512,
                                     .mayHaveDenseLayers = false});
    const GatedStreamShape gated{{config["hc_count"].integerOr(4, 2, config_limit::streams), hidden},
                                 config["hc_lowrank"].integerOr(320, 1, config_limit::hidden),
                                 qwen.epsilon,
                                 qwen.family};
    const std::set<int64_t> nGramLayers = readNGramLayers(qwen);

    const auto fillBlock = [&](StreamBlock& block, int64_t layer) {
        Module& mixer = attends[layer] != 0
                            ? addSparseQwenAttention(block, qwen, layer)
                            : block.addPart<DeltaNet>("linear_attn", qwen.family + "GatedDeltaNet", deltaNet)
                                  .addChildren(qwen.family);
        Module& feedForward = mixture.addTo(block, layer);
        Steps before;
        if (const auto found = nGramLayers.find(layer + 1); found != nGramLayers.end()) {
            const NGramShape nGrams = NGramShape::read(config, qwen.traits.vocabulary, hidden,
                                                       std::distance(nGramLayers.begin(), found));
            const int64_t width =
                config["ple_conv_kernel_size"].integerOr(4, 1, config_limit::convolutionWidth);
            before = {Step::residual({block.addPart<NGramLayer>("ple", qwen.family + "PLELayer", gated)
                                          .addChildren(nGrams, width)})};
        }
        GatedResidual& toMixer = GatedResidual::addTo(block, "attn_hyper_connection", gated);
        GatedResidual& toFeedForward = GatedResidual::addTo(block, "mlp_hyper_connection", gated);
        block.runs({before, &toMixer, {mixer}}, {{}, &toFeedForward, {feedForward}});
    };
    const auto addEnds = [&](Stack& stack) {
        const Step rotary = addRotary(stack, qwen.rotaryClass, qwen.ropes);
        return StreamDecoder::Ends{
            {rotary}, {GatedResidual::addTo(stack, "hyper_connection_mixer", gated, /*isLast=*/true)}};
    };
    return StreamDecoder{gated.streams, fillBlock, addEnds}.build(qwen);
}

}  // namespace layerlane
