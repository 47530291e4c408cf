#include "core/models/families/llama_like.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/layer_kinds.h"

namespace layerlane {

LlamaLike::LlamaLike(JsonView source, ModelOptions wanted, std::string name, const Defaults& defaults)
    : config(std::move(source)),
      options(std::move(wanted)),
      family(std::move(name)),
      stackClass(family + "Model"),
      traits{.vocabulary = config["vocab_size"].integerOr(defaults.vocabulary, 1, config_limit::vocabulary),
             .names = {"model"}},
      attention{config["hidden_size"].integerOr(defaults.hidden, 1, config_limit::hidden),
                config["num_attention_heads"].integerOr(defaults.heads, 1, config_limit::heads)},
      mlp{attention.hidden, config["intermediate_size"].integerOr(defaults.inner, 1, config_limit::inner),
          Activation::read(config["hidden_act"], "silu")},
      epsilon(config["rms_norm_eps"].numberOr(defaults.epsilon)),
      ties(tiesHead(config, options, defaults.ties)),
      windows(config["num_hidden_layers"].integerOr(defaults.layers, 1, config_limit::layers)) {
    const JsonView keyValueHeads = config["num_key_value_heads"];
    const bool grouped = defaults.keyValueHeads > 0 && !keyValueHeads.exists();
    attention.keyValueHeads = keyValueHeads.integerOr(grouped ? defaults.keyValueHeads : attention.heads, 1);
    if (attention.heads % attention.keyValueHeads != 0)
        keyValueHeads.expect(concat("a divisor of the ", attention.heads, " heads"));
    addNorm = [small = epsilon, className = family + "RMSNorm"](Composite& parent, const std::string& child,
                                                                int64_t width, int64_t groups) -> Module& {
        return parent.add<RmsNorm>(child, width, small, parent.dtype(), className, groups);
    };

    ropeDefaults = {.maxPositions = config["max_position_embeddings"].integerOr(defaults.positions, 1,
                                                                                config_limit::positions),
                    .theta = defaults.theta,
                    .share = defaults.turnedShare,
                    .shareKey = defaults.turnsPartOfAHead ? "partial_rotary_factor" : nullptr};
    if (!defaults.hasRope) return;
    attention.headSize =
        config["head_dim"].integerOr(defaults.headSize > 0 ? defaults.headSize : attention.headSize);
    if (attention.headSize < 2 || attention.headSize % 2 != 0 || attention.headSize > config_limit::headSize)
        config["head_dim"].expect(concat("an even number from 2 to ", config_limit::headSize));
    ropeDefaults.headSize = attention.headSize;
    ropes = {RopeConfig::read(config, ropeDefaults)};
}

int64_t LlamaLike::readWindow(int64_t ifAbsent) const {
    const JsonView window = config["sliding_window"];
    return window.integerOr(window.exists() ? 0 : ifAbsent, 1, config_limit::positions);
}

std::vector<size_t> LlamaLike::readKinds(const char* key, const std::vector<std::string>& kinds,
                                         const std::function<size_t(int64_t)>& usual) const {
    const std::vector<JsonView> listed = config[key].elements();
    if (!listed.empty() && listed.size() != windows.size())
        config[key].expect("a list with one entry for each layer");
    std::vector<size_t> found;
    found.reserve(windows.size());
    for (int64_t layer = 0; layer < layers(); ++layer)
        found.push_back(listed.empty() ? usual(layer) : readLayerKind(listed[layer], kinds));
    return found;
}

void LlamaLike::readWindows(int64_t window, const std::function<bool(int64_t)>& slides) {
    std::ranges::transform(readKinds("layer_types", {"full_attention", "sliding_attention"}, slides),
                           windows.begin(), [&](size_t kind) { return kind == 1 ? window : 0; });
}

std::vector<bool> LlamaLike::readTurningLayers() const {
    const std::vector<JsonView> listed = config["no_rope_layers"].elements();
    if (!listed.empty() && listed.size() < windows.size())
        config["no_rope_layers"].expect("a list with one entry for each layer");
    const int64_t every = config["no_rope_layer_interval"].integerOr(4, 1);
    std::vector<bool> turns;
    turns.reserve(windows.size());
    // Despite the key's name, 1 means that the layer has a rope.
    for (int64_t layer = 0; layer < layers(); ++layer)
        turns.push_back(listed.empty() ? (layer + 1) % every != 0 : listed[layer].integer() != 0);
    return turns;
}

void LlamaLike::useWideNorms(WideNorm::Scale scale) {
    addNorm = [scale, small = epsilon, className = family + "RMSNorm"](
                  Composite& parent, const std::string& child, int64_t width, int64_t groups) -> Module& {
        return parent.addPart<WideNorm>(child, className, NormShape{width, groups, small}, scale);
    };
}

void LlamaLike::ignoreDraftLayers() {
    const int64_t drafts = config["num_nextn_predict_layers"].integerOr(1, 0, config_limit::layers);
    for (int64_t layer = layers(); layer < layers() + drafts; ++layer)
        traits.names.unused.push_back(concat("model.layers.", layer));
}

AttentionShape LlamaLike::attentionOf(int64_t layer) const {
    AttentionShape shape = attention;
    shape.window = windows[layer];
    const size_t rope = shape.window > 0 ? ropes.size() - 1 : 0;
    shape.rotation = Rotation{rope, pairsNeighbours, !pairsNeighbours && ropes[rope].width == shape.headSize};
    return shape;
}

Attention& LlamaLike::addAttention(Composite& block, const AttentionShape& shape) const {
    using enum Attention::Part;
    auto& added = block.addPart<Attention>("self_attn", family + "Attention", shape);
    added.addProjections({{{Query, "q_proj", queryKeyValueBias},
                           {Key, "k_proj", queryKeyValueBias},
                           {Value, "v_proj", queryKeyValueBias}}});
    added.addOutput("o_proj", outputBias);
    if (interleavesHeads) {
        for (const char* name : {"q_proj", "k_proj"})
            dynamic_cast<Linear&>(added.module(name)).interleaveHeads(shape.headSize);
    }
    if (normsQueriesAndKeys) {
        Module& queries = addNorm(added, "q_norm", shape.headSize, shape.heads);
        added.useNorms(queries, addNorm(added, "k_norm", shape.headSize, shape.keyValueHeads));
    }
    return added;
}

Module& LlamaLike::addMlp(Composite& parent, const std::string& name, int64_t inner) const {
    MlpShape shape = mlp;
    shape.inner = inner;
    return parent.addPart<GatedMlp>(name, family + "MLP", shape).addChildren({});
}

void LlamaLike::finishBlock(Chain& block, Module& selfAttention, Module& feedForward) const {
    Module& first = addNorm(block, "input_layernorm", attention.hidden, 1);
    Module& second = addNorm(block, "post_attention_layernorm", attention.hidden, 1);
    block.runs({Step::residual({first, selfAttention}), Step::residual({second, feedForward})});
}

ModelTraits LlamaLike::allTraits() const {
    ModelTraits own = traits;
    own.window = std::ranges::max(windows);
    own.positionLimit = ropes.empty() ? ropeDefaults.maxPositions : ropes.front().positionLimit();
    if (ropes.empty()) return own;
    const bool restarts = ropes.front().scaling == RopeConfig::Scaling::LongRope;
    (restarts ? own.restartsAfter : own.stretchesAfter) = ropes.front().stretchesAfter();
    return own;
}

Steps LlamaLike::joinEarlierHidden(Stack& stack) const {
    const int64_t width = attention.hidden;
    Module& ofToken = addNorm(stack, "enorm", width, 1);
    Module& ofHidden = addNorm(stack, "hnorm", width, 1);
    Module& projection = stack.addLinear("eh_proj", 2 * width, width, false);
    for (const Module* part : {&ofToken, &ofHidden, &projection}) stack.holds(*part, stack.bytes(4 * width));
    const Step join = Step::calling(
        ofHidden,
        [&ofHidden](const at::Tensor& embedded, Arguments& arguments) {
            const at::Tensor earlier = ofHidden(arguments.keywords[keyword::earlierHidden].tensor());
            arguments.keywords.set(keyword::earlierHidden, {});
            return at::cat({embedded, moveTensor(earlier, embedded.device())}, -1);
        },
        {.outputBytes = stack.bytes(2 * width)});
    return {ofToken, join, projection};
}

std::unique_ptr<Model> LlamaLike::build(const std::function<void(Chain&, int64_t)>& fillBlock) const {
    DecoderFrame frame(config, options, allTraits(), generatorClass, stackClass);
    Stack& stack = frame.base();
    Module& tokens = addEmbedding ? addEmbedding(stack, "embed_tokens")
                                  : stack.addEmbedding("embed_tokens", traits.vocabulary, attention.hidden);
    const Steps joining = options.isDraftHead ? joinEarlierHidden(stack) : Steps();
    PartList& blocks = PartList::addTo(stack, "layers");
    for (int64_t layer = 0; layer < std::ssize(windows); ++layer) {
        auto& block = blocks.append<Chain>(family + "DecoderLayer", attention.hidden);
        if (fillBlock) {
            fillBlock(block, layer);
        } else {
            Module& selfAttention = addAttention(block, layer);
            finishBlock(block, selfAttention, addMlp(block));
        }
    }
    Module& norm = addNorm(stack, "norm", attention.hidden, 1);
    const Step rotary = addRotary(stack, rotaryClass, ropes, pairsNeighbours);
    stack.runs(inTurn({{rotary, tokens},
                       joining,
                       beforeBlocks ? beforeBlocks(stack) : Steps(),
                       runBlocks(blocks),
                       {norm}}));
    return frame.finish(attention.hidden, {.table = ties ? &tokens : nullptr, .afterwards = afterHead});
}

}  // namespace layerlane
