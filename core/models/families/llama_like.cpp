#include "core/models/families/llama_like.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"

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
    attention.headSize =
        config["head_dim"].integerOr(defaults.headSize > 0 ? defaults.headSize : attention.headSize);
    if (attention.headSize < 2 || attention.headSize % 2 != 0 || attention.headSize > config_limit::headSize)
        config["head_dim"].expect(concat("an even number from 2 to ", config_limit::headSize));

    ropeDefaults = {.headSize = attention.headSize,
                    .maxPositions = config["max_position_embeddings"].integerOr(defaults.positions, 1,
                                                                                config_limit::positions),
                    .theta = defaults.theta,
                    .shareKey = defaults.turnsPartOfAHead ? "partial_rotary_factor" : nullptr};
    ropes = {RopeConfig::read(config, ropeDefaults)};
    addNorm = [small = epsilon, className = family + "RMSNorm"](Composite& parent, const std::string& child,
                                                                int64_t width, int64_t groups) -> Module& {
        return parent.add<RmsNorm>(child, width, small, parent.dtype(), className, groups);
    };
}

int64_t LlamaLike::readWindow(int64_t ifAbsent) const {
    const JsonView window = config["sliding_window"];
    return window.integerOr(window.exists() ? 0 : ifAbsent, 1, config_limit::positions);
}

void LlamaLike::readWindows(int64_t window, const std::function<bool(int64_t)>& slides) {
    const std::vector<JsonView> types = config["layer_types"].elements();
    if (!types.empty() && types.size() != windows.size())
        config["layer_types"].expect("a list with one entry for each layer");
    for (size_t layer = 0; layer < windows.size(); ++layer) {
        const bool isSliding =
            types.empty() ? slides(static_cast<int64_t>(layer)) : types[layer].text() == "sliding_attention";
        if (!types.empty() && !isSliding && types[layer].text() != "full_attention")
            types[layer].expectBuiltIn("full_attention, sliding_attention");
        windows[layer] = isSliding ? window : 0;
    }
}

Attention& LlamaLike::addAttention(Chain& block, int64_t layer) const {
    using enum Attention::Part;
    AttentionShape shape = attention;
    shape.window = windows[layer];
    const size_t rope = shape.window > 0 ? ropes.size() - 1 : 0;
    shape.rotation = Rotation{.rope = rope, .turnsWholeHeads = ropes[rope].width == shape.headSize};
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

Module& LlamaLike::addMlp(Chain& block) const {
    return block.addPart<GatedMlp>("mlp", family + "MLP", mlp).addChildren({});
}

void LlamaLike::finishBlock(Chain& block, Module& selfAttention, Module& feedForward) const {
    Module& first = addNorm(block, "input_layernorm", attention.hidden, 1);
    Module& second = addNorm(block, "post_attention_layernorm", attention.hidden, 1);
    block.runs({Step::residual({first, selfAttention}), Step::residual({second, feedForward})});
}

std::unique_ptr<Model> LlamaLike::build(const std::function<void(Chain&, int64_t)>& fillBlock) const {
    ModelTraits own = traits;
    own.positionLimit = ropes.front().positionLimit();
    const bool restarts = ropes.front().scaling == RopeConfig::Scaling::LongRope;
    (restarts ? own.restartsAfter : own.stretchesAfter) = ropes.front().stretchesAfter();
    own.window = std::ranges::max(windows);
    DecoderFrame frame(config, options, own, family + "ForCausalLM", stackClass);
    Stack& stack = frame.base();
    Module& tokens = addEmbedding ? addEmbedding(stack, "embed_tokens")
                                  : stack.addEmbedding("embed_tokens", own.vocabulary, attention.hidden);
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
    stack.runs(
        inTurn({{addRotary(stack, family + "RotaryEmbedding", ropes), tokens}, runBlocks(blocks), {norm}}));
    return frame.finish(attention.hidden, {.table = ties ? &tokens : nullptr, .afterwards = afterHead});
}

}  // namespace layerlane
