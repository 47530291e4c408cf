// T5, and Flan-T5 and the other descendants of T5 1.1.

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/strings.h"
#include "core/models/decoder.h"
#include "core/models/families.h"
#include "core/models/heads.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mlp.h"

namespace layerlane {
namespace {

/// Sorts distances into buckets: near ones each have their own, and far ones share by their logarithm.
struct DistanceBuckets {
    int64_t count = 0;
    int64_t farthest = 0;

    /// `distances` are from a query to a key.
    at::Tensor of(const at::Tensor& distances, bool bothWays) const {
        const int64_t eachWay = bothWays ? count / 2 : count;
        const int64_t exact = eachWay / 2;
        const at::Tensor away = bothWays ? distances.abs() : distances.neg().clamp_min(0);
        const double span = std::log(static_cast<double>(farthest) / static_cast<double>(exact));
        const at::Tensor shared =
            ((away.clamp_min(1).to(at::kFloat) / exact).log() / span * (eachWay - exact)).to(at::kLong) +
            exact;
        const at::Tensor buckets = at::where(away < exact, away, shared.clamp_max(eachWay - 1));
        return bothWays ? buckets + distances.gt(0) * eachWay : buckets;
    }
};

// T5's hidden state outgrows float16. So, as in transformers, a float16 model keeps the last projection of
// each feed-forward layer in float32, and the hidden state with it. The norms narrow it for the other
// projections.

class NarrowingNorm final : public RmsNorm {
public:
    using RmsNorm::RmsNorm;

    ModuleDemands demands() const override {
        ModuleDemands own = RmsNorm::demands();
        own.inputBytes *= 2;
        return own;
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor narrow = normalised(arguments.tensor(0)).to(at::kHalf);
        return weights().front()->get() * narrow;
    }
};

class WideningLinear final : public Linear {
public:
    WideningLinear(int64_t inputs, int64_t outputs) : Linear(inputs, outputs, {false, at::kFloat}) {}

    ModuleDemands demands() const override {
        ModuleDemands own = Linear::demands();
        own.cpuWorkingBytes += own.inputBytes;
        own.gpuWorkingBytes += own.inputBytes;
        own.inputBytes /= 2;
        ++own.operators;
        return own;
    }

protected:
    Value forward(Arguments& arguments) override {
        Arguments wide{{arguments.tensor(0).to(at::kFloat)}};
        return Linear::forward(wide);
    }
};

/// Brings attention's output to the hidden state's type. What overflowed is clamped, as transformers does.
Step widenAttended(int64_t width) {
    return {[](const at::Tensor& narrow, Arguments&) {
                constexpr double largestHalf = 65504;
                return narrow.to(at::kFloat).clamp_(-largestHalf, largestHalf);
            },
            {.outputBytes = 4 * width}};
}

class T5Builder {
public:
    T5Builder(const JsonView& config, ModelOptions options)
        : config_(config),
          options_(std::move(options)),
          attention_{
              eitherKey(config, "d_model", "hidden_size").integerOr(512, 1, config_limit::hidden),
              eitherKey(config, "num_heads", "num_attention_heads").integerOr(8, 1, config_limit::heads)},
          buckets_{config["relative_attention_num_buckets"].integerOr(32, 4, config_limit::inner)},
          epsilon_(config["layer_norm_epsilon"].numberOr(1e-6)) {
        attention_.headSize = eitherKey(config, "d_kv", "head_dim").integerOr(64, 1, config_limit::headSize);
        attention_.scale = 1;
        buckets_.farthest = config["relative_attention_max_distance"].integerOr(128, buckets_.count / 2 + 1);
        const std::string kind = config["feed_forward_proj"].textOr("relu");
        const bool saysGated = kind.starts_with("gated-");
        const Json activation = kind == "gated-gelu" ? "gelu_new" : kind.substr(saysGated ? 6 : 0);
        // transformers saves what it derives from feed_forward_proj, and on loading the saved keys win.
        isGated_ = config["is_gated_act"].flagOr(saysGated);
        mlp_ = {attention_.hidden, config["d_ff"].integerOr(2048, 1, config_limit::inner),
                Activation::read(config["dense_act_fn"] ? config["dense_act_fn"]
                                                        : config.asMember("feed_forward_proj", activation),
                                 "")};
    }

    std::unique_ptr<Model> build() const {
        const HeadClasses classes{"T5ForConditionalGeneration",
                                  "",
                                  "T5EncoderModel",
                                  {"ForConditionalGeneration", "WithLMHeadModel"}};
        const Head head = readHead(config_, options_, classes);
        // Relative positions set no limit of their own.
        ModelTraits traits{.task = head == Head::None ? Task::EmbedText : Task::TransformText,
                           .vocabulary = config_["vocab_size"].integerOr(32128, 1, config_limit::vocabulary),
                           .positionLimit = config_limit::positions,
                           .names = {.unused = {"EncDecAttention.relative_attention_bias"}}};
        traits.padToken = config_["pad_token_id"].integerOr(0, 0, traits.vocabulary - 1);
        traits.startToken =
            config_["decoder_start_token_id"].integerOr(traits.padToken, 0, traits.vocabulary - 1);
        if (head == Head::None) traits.names.unused = {"decoder", "lm_head"};
        auto model = Model::make(classes.of(head), config_, options_, traits);
        Module& shared = model->add<CalledAs<Embedding>>("shared", CallPattern{.share = 0}, traits.vocabulary,
                                                         mlp_.hidden, model->dtype());
        const int64_t layers = config_["num_layers"].integerOr(6, 1, config_limit::layers);
        Module& encoder = addStack(
            *model, shared, config_["num_hidden_layers"].integerOr(layers, 1, config_limit::layers), false);
        if (head == Head::None) {
            model->runs({encoder});
            model->setStateWidth(mlp_.hidden);
            return model;
        }
        Module& decoder = addStack(
            *model, shared, config_["num_decoder_layers"].integerOr(layers, 1, config_limit::layers), true);

        // Whatever the config says, transformers ties a head that the checkpoint lacks.
        const bool lacksHead = options_.stored && !options_.stored->contains("lm_head.weight");
        Steps steps = encodeThenDecode(encoder, decoder);
        if (config_["scale_decoder_outputs"].flagOr(config_["tie_word_embeddings"].flagOr(true)))
            steps.push_back(Step::scale(1 / std::sqrt(static_cast<double>(mlp_.hidden))));
        runDecoder(*model, steps,
                   model->addHead("lm_head", mlp_.hidden, traits.vocabulary,
                                  lacksHead || tiesHead(config_, options_, true) ? &shared : nullptr));
        return model;
    }

private:
    bool widens() const { return options_.dtype == at::kHalf; }
    /// The hidden state's size, in elements of the model's dtype.
    int64_t stateWidth() const { return widens() ? 2 * mlp_.hidden : mlp_.hidden; }

    Module& addDown(Composite& parent) const {
        if (widens()) return parent.add<WideningLinear>("wo", mlp_.inner, mlp_.hidden);
        return parent.addLinear("wo", mlp_.inner, mlp_.hidden, false);
    }

    Module& addNorm(Composite& parent, const std::string& name) const {
        if (widens()) return parent.add<NarrowingNorm>(name, mlp_.hidden, epsilon_, at::kHalf, "T5LayerNorm");
        return parent.add<RmsNorm>(name, mlp_.hidden, epsilon_, parent.dtype(), "T5LayerNorm");
    }

    void finishLayer(Chain& layer, Module& work, const Step& afterwards = nullptr) const {
        layer.runs({Step::residual({addNorm(layer, "layer_norm"), work, afterwards})}).addDropout("dropout");
    }

    Attention& addAttention(PartList& layers, AttentionShape::Sees sees) const {
        using enum Attention::Part;
        AttentionShape shape = attention_;
        shape.sees = sees;
        shape.isBiased = sees != AttentionShape::Sees::Encoder;
        auto& layer = layers.append<Chain>(shape.isBiased ? "T5LayerSelfAttention" : "T5LayerCrossAttention",
                                           stateWidth());
        auto& attention = layer.addPart<Attention>(shape.isBiased ? "SelfAttention" : "EncDecAttention",
                                                   "T5Attention", shape);
        attention.addProjections({{{Query, "q", false}, {Key, "k", false}, {Value, "v", false}}});
        attention.addOutput("o", false);
        finishLayer(layer, attention, widens() ? widenAttended(mlp_.hidden) : Step(nullptr));
        return attention;
    }

    void addFeedForward(PartList& layers) const {
        auto& layer = layers.append<Chain>("T5LayerFF", stateWidth());
        if (isGated_) {
            finishLayer(layer,
                        layer.addPart<GatedMlp>("DenseReluDense", "T5DenseGatedActDense", mlp_)
                            .addChildren({"wi_0", "wi_1", "wo", "act", "dropout"},
                                         [this](Composite& parent) -> Module& { return addDown(parent); }));
            return;
        }
        auto& mlp = layer.addPart<Chain>("DenseReluDense", "T5DenseActDense", mlp_.hidden);
        Module& up = mlp.addLinear("wi", mlp_.hidden, mlp_.inner, false);
        Module& down = addDown(mlp);
        mlp.addDropout("dropout");
        finishLayer(layer, mlp.runs({up, mlp.addActivation("act", mlp_.activation, mlp_.inner), down}));
    }

    /// The first block's table serves all blocks. One bias for each distance spares one for each pair.
    Step lookUpBiases(Module& table, bool bothWays) const {
        return {[&table, bothWays, buckets = buckets_](at::Tensor hidden, Arguments& arguments) {
                    const int64_t tokens = hidden.size(1);
                    const at::Tensor distances =
                        at::arange(1 - earlierTokens(arguments) - tokens, tokens, at::kLong);
                    arguments.keywords.set(keyword::positionBias, table(buckets.of(distances, bothWays)).t());
                    return hidden;
                },
                {}};
    }

    Module& addStack(Model& model, Module& shared, int64_t count, bool isDecoder) const {
        auto& stack = model.addPart<Stack>(isDecoder ? "decoder" : "encoder", "T5Stack");
        stack.setCalls({isDecoder ? 1 : 0, isDecoder});
        if (isDecoder) stack.attendsTo(0, mlp_.hidden);
        Module& tokens = stack.addEmbedding("embed_tokens", model.traits().vocabulary, mlp_.hidden);
        tokens.weight("weight").tieTo(shared.weight("weight"));
        PartList& blocks = PartList::addTo(stack, "block");
        stack.holds(blocks, 24 * attention_.heads + 128);
        Module* table = nullptr;
        for (int64_t index = 0; index < count; ++index) {
            auto& block = blocks.append<Stack>("T5Block");
            block.takes(stateWidth());
            PartList& layers = PartList::addTo(block, "layer");
            Attention& self =
                addAttention(layers, isDecoder ? AttentionShape::Sees::Earlier : AttentionShape::Sees::All);
            if (index == 0)
                table = &self.addEmbedding("relative_attention_bias", buckets_.count, attention_.heads);
            if (isDecoder) addAttention(layers, AttentionShape::Sees::Encoder);
            addFeedForward(layers);
            block.runs({layers});
        }
        stack
            .runs(inTurn({{tokens, lookUpBiases(*table, !isDecoder)},
                          runBlocks(blocks),
                          {addNorm(stack, "final_layer_norm")}}))
            .addDropout("dropout");
        return stack;
    }

    JsonView config_;
    ModelOptions options_;
    AttentionShape attention_;
    DistanceBuckets buckets_;
    double epsilon_;
    MlpShape mlp_;
    bool isGated_ = false;
};

}  // namespace

std::unique_ptr<Model> buildT5(const JsonView& config, const ModelOptions& options) {
    return T5Builder(config, options).build();
}

}  // namespace layerlane
