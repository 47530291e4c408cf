// Gemma 2, and Gemma 3 without its vision tower.

#include "core/models/families/gemma.h"

#include <ATen/ATen.h>

#include <cmath>

#include "core/kernels/single_steps.h"
#include "core/models/families.h"
#include "core/models/parts/scaled_embedding.h"

namespace layerlane {
namespace {

/// Absent means `usual`, and null means none.
double readCap(const JsonView& setting, double usual) {
    const double cap = setting.numberOr(setting.exists() ? 0 : usual);
    if (cap < 0) setting.expect("a number above 0, or null");
    return cap;
}

std::unique_ptr<Model> buildGemma(LlamaLike gemma, double logitCap) {
    const JsonView& config = gemma.config;
    if (config["use_bidirectional_attention"].flagOr(false))
        config["use_bidirectional_attention"].expectBuiltIn("only false");
    const int64_t hidden = gemma.attention.hidden;
    gemma.attention.scale =
        1 / std::sqrt(static_cast<double>(config["query_pre_attn_scalar"].integerOr(256, 1)));
    gemma.useWideNorms(WideNorm::Scale::OnePlusWeight);
    useGemmasParts(gemma, gemma.family + "TextScaledWordEmbedding", logitCap);
    return gemma.build([&](Chain& block, int64_t layer) {
        Module& attention = gemma.addAttention(block, layer);
        Module& mlp = gemma.addMlp(block);
        const auto norm = [&](const char* name) { return &gemma.addNorm(block, name, hidden, 1); };
        const std::array norms{norm("input_layernorm"), norm("post_attention_layernorm"),
                               norm("pre_feedforward_layernorm"), norm("post_feedforward_layernorm")};
        block.runs(
            {Step::residual({norms[0], attention, norms[1]}), Step::residual({norms[2], mlp, norms[3]})});
    });
}

LlamaLike::Defaults gemmaDefaults(int64_t vocabulary, int64_t positions, double theta) {
    return {vocabulary, 2304, 9216, 26, 8, 4, 256, positions, 1e-6, theta, true};
}

}  // namespace

void useGemmasParts(LlamaLike& gemma, const std::string& embeddingClass, double usualLogitCap) {
    const JsonView& config = gemma.config;
    gemma.queryKeyValueBias = gemma.outputBias = config["attention_bias"].flagOr(false);
    gemma.mlp.activation = Activation::read(config["hidden_activation"], "gelu_pytorch_tanh");
    gemma.addEmbedding = [embeddingClass, rows = gemma.traits.vocabulary, width = gemma.attention.hidden](
                             Stack& stack, const std::string& name) -> Module& {
        return stack.add<ScaledEmbedding>(name, embeddingClass, rows, width, stack.dtype(),
                                          std::sqrt(static_cast<double>(width)));
    };
    if (const double cap = readCap(config["final_logit_softcapping"], usualLogitCap); cap > 0) {
        gemma.afterHead = {Step(
            [cap](const at::Tensor& logits, Arguments&) {
                return tokenwise(logits,
                                 [cap](const at::Tensor& own) { return own.div_(cap).tanh_().mul_(cap); });
            },
            {})};
    }
}

std::unique_ptr<Model> buildGemma2(const JsonView& config, const ModelOptions& options) {
    LlamaLike gemma(config, options, "Gemma2", gemmaDefaults(256000, 8192, 1e4));
    gemma.readWindows(gemma.readWindow(4096), [](int64_t layer) { return layer % 2 == 0; });
    gemma.attention.scoreCap = readCap(config["attn_logit_softcapping"], 50);
    return buildGemma(std::move(gemma), 30);
}

std::unique_ptr<Model> buildGemma3(const JsonView& config, const ModelOptions& options) {
    LlamaLike gemma(config, options, "Gemma3", gemmaDefaults(262208, 131072, 1e6));
    gemma.stackClass = "Gemma3TextModel";
    gemma.normsQueriesAndKeys = true;
    const int64_t every = config["sliding_window_pattern"].integerOr(6, 1);
    gemma.readWindows(gemma.readWindow(4096), [&](int64_t layer) { return (layer + 1) % every != 0; });

    const JsonView ropes = config["rope_parameters"];
    for (const JsonView& kind : ropes.members()) {
        if (kind.key() != "full_attention" && kind.key() != "sliding_attention")
            kind.expectBuiltIn("gemma3_text with its ropes under full_attention and sliding_attention");
    }
    if (const JsonView full = ropes["full_attention"]) {
        // As in transformers, the older key's settings win.
        Json merged = Json::object();
        for (const JsonView& section : {full, config["rope_scaling"]}) {
            for (const JsonView& setting : section.members()) merged[setting.key()] = setting.json();
        }
        gemma.ropes = {
            RopeConfig::read(config, ropes.asMember("full_attention", merged), gemma.ropeDefaults)};
    }
    RopeConfig::Defaults local = gemma.ropeDefaults;
    local.theta = 1e4;
    local.thetaKey = "rope_local_base_freq";
    gemma.ropes.push_back(RopeConfig::read(config, ropes["sliding_attention"], local));
    return buildGemma(std::move(gemma), 0);
}

}  // namespace layerlane
