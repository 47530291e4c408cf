// Llama and the families that differ from it only by configuration.

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/strings.h"
#include "core/models/activation.h"
#include "core/models/families.h"
#include "core/models/rotary.h"

namespace layerlane {
namespace {

struct LlamaConfig : DecoderConfig {
    /// Starts each class name.
    std::string family;
    Activation activation;
    RopeConfig rope;
    /// Each layer's sliding window, or 0.
    std::vector<int64_t> windows;
    bool queryKeyValueBias = false;
    bool outputBias = false;
    bool mlpBias = false;
    bool normsQueriesAndKeys = false;

    std::unique_ptr<Module> makeLinear(size_t layer, const std::string& name, int64_t inputs, int64_t outputs,
                                       bool bias) const {
        return quantisation.makeLinear(concat("model.layers.", layer, ".", name), inputs, outputs,
                                       {bias, dtype});
    }

    std::unique_ptr<Module> makeNorm(int64_t width, int64_t groups = 1) const {
        return std::make_unique<RmsNorm>(width, epsilon, dtype, family + "RMSNorm", groups);
    }
};

/// What transformers assumes for keys that a family's config leaves out. 0 means derived from the others.
struct LlamaDefaults {
    int64_t vocabulary;
    int64_t inner;
    int64_t positions;
    int64_t keyValueHeads = 0;
    int64_t headSize = 0;
};

class LlamaAttention final : public CausalAttention {
public:
    LlamaAttention(const LlamaConfig& config, size_t layer)
        : CausalAttention(config.family + "Attention", config, config.windows[layer],
                          1 / std::sqrt(static_cast<double>(config.headSize))),
          query_(addProjection("q_proj", config, layer, config.heads)),
          key_(addProjection("k_proj", config, layer, config.keyValueHeads)),
          value_(addProjection("v_proj", config, layer, config.keyValueHeads)),
          output_(adopt("o_proj", config.makeLinear(layer, "self_attn.o_proj", config.heads * config.headSize,
                                                    config.hidden, config.outputBias))) {
        if (!config.normsQueriesAndKeys) return;
        queryNorm_ = &adopt("q_norm", config.makeNorm(config.headSize, config.heads));
        keyNorm_ = &adopt("k_norm", config.makeNorm(config.headSize, config.keyValueHeads));
    }

    ModuleDemands demands() const override {
        const int64_t queries = query_.demands().outputBytes;
        const int64_t keys = key_.demands().outputBytes;
        ModuleDemands demands = attentionDemands();
        // Rotating takes two and a half copies, and five operators.
        demands.operators += 10;
        const int64_t rotating = std::max(4 * queries, queries + 4 * keys);
        demands.cpuWorkingBytes = std::max(demands.cpuWorkingBytes, rotating);
        demands.gpuWorkingBytes = std::max(demands.gpuWorkingBytes, rotating);
        demands.heldBytes = {{"q_norm", queries},
                             {key_.name(), queries},
                             {"k_norm", queries + keys},
                             {value_.name(), queries + keys},
                             {output_.name(), queries}};
        return demands;
    }

protected:
    Value forward(Arguments& arguments) override { return output_(projectAndAttend(arguments)); }

private:
    at::Tensor projectAndAttend(const Arguments& arguments) const {
        const at::Tensor& hidden = arguments.tensor(0);
        const auto rotated = [&](Module& projection, Module* norm) {
            at::Tensor heads = splitHeads(projection(hidden));
            if (norm != nullptr) heads = (*norm)(heads);
            return rotate(heads, arguments.keywords[keyword::rotation]);
        };
        const at::Tensor queries = rotated(query_, queryNorm_);
        const at::Tensor keys = rotated(key_, keyNorm_);
        return attend(queries, keys, splitHeads(value_(hidden)), arguments);
    }

    Module& addProjection(const std::string& name, const LlamaConfig& config, size_t layer, int64_t heads) {
        return adopt(name, config.makeLinear(layer, "self_attn." + name, config.hidden,
                                             heads * config.headSize, config.queryKeyValueBias));
    }

    Module& query_;
    Module& key_;
    Module& value_;
    Module& output_;
    Module* queryNorm_ = nullptr;
    Module* keyNorm_ = nullptr;
};

class LlamaMlp final : public Module {
public:
    LlamaMlp(const LlamaConfig& config, size_t layer)
        : Module(config.family + "MLP"),
          hiddenBytes_(config.bytes(config.hidden)),
          innerBytes_(config.bytes(config.inner)),
          gate_(adopt("gate_proj", config.makeLinear(layer, "mlp.gate_proj", config.hidden, config.inner,
                                                     config.mlpBias))),
          up_(adopt("up_proj",
                    config.makeLinear(layer, "mlp.up_proj", config.hidden, config.inner, config.mlpBias))),
          down_(adopt("down_proj", config.makeLinear(layer, "mlp.down_proj", config.inner, config.hidden,
                                                     config.mlpBias))),
          activation_(adopt("act_fn", config.activation.makeModule(innerBytes_))) {}

    ModuleDemands demands() const override {
        return {
            .inputBytes = hiddenBytes_,
            .outputBytes = hiddenBytes_,
            .cpuWorkingBytes = 3 * innerBytes_,
            .gpuWorkingBytes = 3 * innerBytes_,
            .heldBytes = {
                {activation_.name(), innerBytes_}, {up_.name(), innerBytes_}, {down_.name(), innerBytes_}}};
    }

protected:
    Value forward(Arguments& arguments) override {
        at::Tensor inner = activation_(gate_(arguments.tensor(0)));
        inner = inner * up_(arguments.tensor(0));
        return down_(std::move(inner));
    }

private:
    int64_t hiddenBytes_;
    int64_t innerBytes_;
    Module& gate_;
    Module& up_;
    Module& down_;
    Module& activation_;
};

class LlamaBlock final : public DecoderBlock {
public:
    LlamaBlock(const LlamaConfig& config, size_t layer)
        : DecoderBlock(config.family + "DecoderLayer", config) {
        attention_ = &add<LlamaAttention>("self_attn", config, layer);
        mlp_ = &add<LlamaMlp>("mlp", config, layer);
        attentionNorm_ = &adopt("input_layernorm", config.makeNorm(config.hidden));
        mlpNorm_ = &adopt("post_attention_layernorm", config.makeNorm(config.hidden));
    }
};

class LlamaStack final : public DecoderStack {
public:
    explicit LlamaStack(const LlamaConfig& config)
        : DecoderStack(config.family + "Model"),

          tokens_(add<Embedding>("embed_tokens", config.vocabulary, config.hidden, config.dtype)),
          blocks_(add<ModuleList>("layers")),
          norm_(adopt("norm", config.makeNorm(config.hidden))),
          rotary_(
              add<RotaryEmbedding>("rotary_emb", config.family + "RotaryEmbedding", config, config.rope)) {
        for (size_t layer = 0; layer < config.windows.size(); ++layer)
            blocks_.append<LlamaBlock>(config, layer);
    }

    Module& tokenEmbedding() const override { return tokens_; }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor& ids = arguments.tensor(0);
        Value rotation =
            rotary_.call({{positionsOf(arguments), Value::of(earlierTokens(arguments) + ids.size(1))}});
        at::Tensor hidden = runBlocks(blocks_, tokens_(ids), std::move(rotation), arguments);
        return norm_(std::move(hidden));
    }

private:
    Module& tokens_;
    ModuleList& blocks_;
    Module& norm_;
    Module& rotary_;
};

LlamaConfig readLlamaConfig(const JsonView& config, const ModelOptions& options, const std::string& family,
                            const LlamaDefaults& defaults) {
    LlamaConfig llama;
    llama.family = family;
    llama.dtype = options.dtype;
    llama.quantisation = Quantisation(config, options.stored);
    llama.vocabulary = config["vocab_size"].integerOr(defaults.vocabulary, 1, config_limit::vocabulary);
    llama.hidden = config["hidden_size"].integerOr(4096, 1, config_limit::hidden);
    llama.inner = config["intermediate_size"].integerOr(defaults.inner, 1, config_limit::inner);
    llama.layers = config["num_hidden_layers"].integerOr(32, 1, config_limit::layers);
    llama.heads = config["num_attention_heads"].integerOr(32, 1, config_limit::heads);

    const JsonView keyValueHeads = config["num_key_value_heads"];
    const bool grouped = defaults.keyValueHeads > 0 && !keyValueHeads.exists();
    llama.keyValueHeads = keyValueHeads.integerOr(grouped ? defaults.keyValueHeads : llama.heads, 1);
    if (llama.heads % llama.keyValueHeads != 0)
        keyValueHeads.expect(concat("a divisor of the ", llama.heads, " heads"));
    llama.headSize =
        config["head_dim"].integerOr(defaults.headSize > 0 ? defaults.headSize : llama.hidden / llama.heads);
    if (llama.headSize < 2 || llama.headSize % 2 != 0 || llama.headSize > config_limit::headSize) {
        config["head_dim"].expect(concat("an even number from 2 to ", config_limit::headSize));
    }

    llama.rope = RopeConfig::read(
        config, config["max_position_embeddings"].integerOr(defaults.positions, 1, config_limit::positions));
    llama.positionLimit = llama.rope.positionLimit();
    llama.epsilon = config["rms_norm_eps"].numberOr(1e-6);
    llama.tiesEmbeddings = options.allowTies && config["tie_word_embeddings"].flagOr(false);
    llama.activation = Activation::read(config["hidden_act"], "silu");
    llama.windows.resize(static_cast<size_t>(llama.layers));
    return llama;
}

/// Absent means 4096, and null means none.
int64_t readSlidingWindow(const JsonView& config) {
    const JsonView window = config["sliding_window"];
    return window.integerOr(window.exists() ? 0 : 4096, 1, config_limit::positions);
}

void readQwenWindows(const JsonView& config, std::vector<int64_t>& windows) {
    const int64_t window = config["use_sliding_window"].flagOr(false) ? readSlidingWindow(config) : 0;
    const std::vector<JsonView> types = config["layer_types"].elements();
    if (!types.empty() && types.size() != windows.size())
        config["layer_types"].expect("a list with one entry for each layer");
    const auto firstSliding = static_cast<size_t>(config["max_window_layers"].integerOr(28));
    for (size_t layer = 0; layer < windows.size(); ++layer) {
        const bool slides =
            types.empty() ? layer >= firstSliding : types[layer].text() == "sliding_attention";
        if (!types.empty() && !slides && types[layer].text() != "full_attention") {
            types[layer].expectBuiltIn("full_attention, sliding_attention");
        }
        windows[layer] = slides ? window : 0;
    }
}

std::unique_ptr<CausalLm> assemble(const LlamaConfig& config) {
    return std::make_unique<CausalLm>(config.family + "ForCausalLM", "model",
                                      std::make_unique<LlamaStack>(config), config);
}

}  // namespace

std::unique_ptr<CausalLm> buildLlama(const JsonView& config, const ModelOptions& options) {
    LlamaConfig llama = readLlamaConfig(config, options, "Llama", {32000, 11008, 2048});
    llama.queryKeyValueBias = llama.outputBias = config["attention_bias"].flagOr(false);
    llama.mlpBias = config["mlp_bias"].flagOr(false);
    return assemble(llama);
}

std::unique_ptr<CausalLm> buildMistral(const JsonView& config, const ModelOptions& options) {
    LlamaConfig mistral = readLlamaConfig(config, options, "Mistral", {32000, 14336, 131072, 8});
    std::ranges::fill(mistral.windows, readSlidingWindow(config));
    return assemble(mistral);
}

std::unique_ptr<CausalLm> buildQwen2(const JsonView& config, const ModelOptions& options) {
    LlamaConfig qwen = readLlamaConfig(config, options, "Qwen2", {151936, 22016, 32768, 32});
    qwen.queryKeyValueBias = true;
    readQwenWindows(config, qwen.windows);
    return assemble(qwen);
}

std::unique_ptr<CausalLm> buildQwen3(const JsonView& config, const ModelOptions& options) {
    LlamaConfig qwen = readLlamaConfig(config, options, "Qwen3", {151936, 22016, 32768, 32, 128});
    qwen.queryKeyValueBias = qwen.outputBias = config["attention_bias"].flagOr(false);
    qwen.normsQueriesAndKeys = true;
    readQwenWindows(config, qwen.windows);
    return assemble(qwen);
}

}  // namespace layerlane
