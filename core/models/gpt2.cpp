#include <ATen/ATen.h>

#include <cmath>

#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/models/activation.h"
#include "core/models/families.h"

namespace layerlane {
namespace {

struct Gpt2Config : DecoderConfig {
    Activation activation;
    bool scalesByHeadSize = true;
    bool scalesByDepth = false;

    /// bitsandbytes turns a Conv1D into a Linear.
    std::unique_ptr<Module> makeProjection(int64_t layer, const char* name, int64_t inputs,
                                           int64_t outputs) const {
        const std::string path = concat("transformer.h.", layer, ".", name);
        if (quantisation.covers(path)) return quantisation.makeLinear(path, inputs, outputs, {true, dtype});
        return std::make_unique<Conv1D>(inputs, outputs, dtype);
    }

    double attentionScale(int64_t layer) const {
        return (scalesByHeadSize ? 1 / std::sqrt(static_cast<double>(headSize)) : 1.0) /
               static_cast<double>(scalesByDepth ? layer + 1 : 1);
    }
};

class Gpt2Attention final : public CausalAttention {
public:
    Gpt2Attention(const Gpt2Config& config, int64_t layer)
        : CausalAttention("GPT2Attention", config, 0, config.attentionScale(layer)),
          input_(
              adopt("c_attn", config.makeProjection(layer, "attn.c_attn", config.hidden, 3 * config.hidden))),
          output_(
              adopt("c_proj", config.makeProjection(layer, "attn.c_proj", config.hidden, config.hidden))) {
        adopt("attn_dropout", makeDropout());
        adopt("resid_dropout", makeDropout());
    }

    ModuleDemands demands() const override {
        ModuleDemands demands = attentionDemands();
        demands.heldBytes = {{output_.name(), config().bytes(4 * config().hidden)}};
        return demands;
    }

protected:
    Value forward(Arguments& arguments) override {
        const std::vector<at::Tensor> parts = splitHeads(input_(arguments.tensor(0))).chunk(3, 2);
        return output_(attend(parts[0], parts[1], parts[2], arguments));
    }

private:
    Module& input_;
    Module& output_;
};

class Gpt2Mlp final : public Module {
public:
    Gpt2Mlp(const Gpt2Config& config, int64_t layer)
        : Module("GPT2MLP"),
          hiddenBytes_(config.bytes(config.hidden)),
          innerBytes_(config.bytes(config.inner)),
          up_(adopt("c_fc", config.makeProjection(layer, "mlp.c_fc", config.hidden, config.inner))),
          down_(adopt("c_proj", config.makeProjection(layer, "mlp.c_proj", config.inner, config.hidden))),
          activation_(adopt("act", config.activation.makeModule(innerBytes_))) {
        adopt("dropout", makeDropout());
    }

    ModuleDemands demands() const override {
        return {.inputBytes = hiddenBytes_,
                .outputBytes = hiddenBytes_,
                .heldBytes = {{activation_.name(), innerBytes_}, {down_.name(), innerBytes_}}};
    }

protected:
    Value forward(Arguments& arguments) override { return down_(activation_(up_(arguments.tensor(0)))); }

private:
    int64_t hiddenBytes_;
    int64_t innerBytes_;
    Module& up_;
    Module& down_;
    Module& activation_;
};

class Gpt2Block final : public DecoderBlock {
public:
    Gpt2Block(const Gpt2Config& config, int64_t layer) : DecoderBlock("GPT2Block", config) {
        attentionNorm_ = &add<LayerNorm>("ln_1", config.hidden, config.epsilon, config.dtype);
        attention_ = &add<Gpt2Attention>("attn", config, layer);
        mlpNorm_ = &add<LayerNorm>("ln_2", config.hidden, config.epsilon, config.dtype);
        mlp_ = &add<Gpt2Mlp>("mlp", config, layer);
    }
};

class Gpt2Stack final : public DecoderStack {
public:
    explicit Gpt2Stack(const Gpt2Config& config)
        : DecoderStack("GPT2Model"),
          tokens_(add<Embedding>("wte", config.vocabulary, config.hidden, config.dtype)),
          positions_(add<Embedding>("wpe", config.positionLimit, config.hidden, config.dtype)) {
        adopt("drop", makeDropout());
        blocks_ = &add<ModuleList>("h");
        for (int64_t layer = 0; layer < config.layers; ++layer) blocks_->append<Gpt2Block>(config, layer);
        norm_ = &add<LayerNorm>("ln_f", config.hidden, config.epsilon, config.dtype);
    }

    Module& tokenEmbedding() const override { return tokens_; }

    ModuleDemands demands() const override {
        // The positions' vectors, on their way to be added to the tokens'.
        return {.heldBytes = {{positions_.name(), positions_.demands().outputBytes}}};
    }

protected:
    Value forward(Arguments& arguments) override {
        at::Tensor hidden = tokens_(arguments.tensor(0));
        hidden += moveTensor(positions_(positionsOf(arguments)), hidden.device());
        return (*norm_)(runBlocks(*blocks_, std::move(hidden), {}, arguments));
    }

private:
    Module& tokens_;
    Module& positions_;
    ModuleList* blocks_;
    Module* norm_;
};

}  // namespace

std::unique_ptr<CausalLm> buildGpt2(const JsonView& config, const ModelOptions& options) {
    // transformers also takes the names that other families use.
    const auto either = [&](const char* own, const char* common) {
        return config[config[common] ? common : own];
    };
    Gpt2Config gpt2;
    gpt2.dtype = options.dtype;
    gpt2.quantisation = Quantisation(config, options.stored);
    gpt2.vocabulary = config["vocab_size"].integerOr(50257, 1, config_limit::vocabulary);
    gpt2.hidden = either("n_embd", "hidden_size").integerOr(768, 1, config_limit::hidden);
    gpt2.inner = config["n_inner"].integerOr(4 * gpt2.hidden, 1, config_limit::inner);
    gpt2.layers = either("n_layer", "num_hidden_layers").integerOr(12, 1, config_limit::layers);
    gpt2.heads = either("n_head", "num_attention_heads").integerOr(12, 1, config_limit::heads);
    if (gpt2.hidden % gpt2.heads != 0)
        either("n_head", "num_attention_heads").expect(concat("a divisor of ", gpt2.hidden));
    gpt2.keyValueHeads = gpt2.heads;
    gpt2.headSize = gpt2.hidden / gpt2.heads;
    gpt2.positionLimit =
        either("n_positions", "max_position_embeddings").integerOr(1024, 1, config_limit::positions);
    gpt2.epsilon = config["layer_norm_epsilon"].numberOr(1e-5);
    gpt2.tiesEmbeddings = options.allowTies && config["tie_word_embeddings"].flagOr(true);
    gpt2.activation = Activation::read(config["activation_function"], "gelu_new");
    gpt2.scalesByHeadSize = config["scale_attn_weights"].flagOr(true);
    gpt2.scalesByDepth = config["scale_attn_by_inverse_layer_idx"].flagOr(false);
    return std::make_unique<CausalLm>("GPT2LMHeadModel", "transformer", std::make_unique<Gpt2Stack>(gpt2),
                                      gpt2);
}

}  // namespace layerlane
