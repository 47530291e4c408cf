// T5, and Flan-T5 and the other descendants of T5 1.1.

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/strings.h"
#include "core/models/config_limits.h"
#include "core/models/decoder.h"
#include "core/models/families.h"
#include "core/models/mlp.h"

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

class T5Builder {
public:
    T5Builder(const JsonView& config, ModelOptions options)
        : config_(config),
          options_(std::move(options)),
          attention_{config["d_model"].integerOr(512, 1, config_limit::hidden),
                     config["num_heads"].integerOr(8, 1, config_limit::heads)},
          buckets_{config["relative_attention_num_buckets"].integerOr(32, 4, config_limit::inner)},
          epsilon_(config["layer_norm_epsilon"].numberOr(1e-6)) {
        attention_.headSize = config["d_kv"].integerOr(64, 1, config_limit::headSize);
        attention_.scale = 1;
        buckets_.farthest = config["relative_attention_max_distance"].integerOr(128, buckets_.count / 2 + 1);
        const std::string kind = config["feed_forward_proj"].textOr("relu");
        isGated_ = kind.starts_with("gated-");
        const Json activation = kind == "gated-gelu" ? "gelu_new" : kind.substr(isGated_ ? 6 : 0);
        mlp_ = {attention_.hidden, config["d_ff"].integerOr(2048, 1, config_limit::inner),
                Activation::read(config.asMember("feed_forward_proj", activation), "")};
    }

    std::unique_ptr<Model> build() const {
        // Relative positions set no limit of their own.
        ModelTraits traits{.task = Task::TransformText,
                           .vocabulary = config_["vocab_size"].integerOr(32128, 1, config_limit::vocabulary),
                           .positionLimit = config_limit::positions,
                           .names = {.unused = {"EncDecAttention.relative_attention_bias"}}};
        traits.padToken = config_["pad_token_id"].integerOr(0, 0, traits.vocabulary - 1);
        traits.startToken =
            config_["decoder_start_token_id"].integerOr(traits.padToken, 0, traits.vocabulary - 1);
        auto model = Model::make("T5ForConditionalGeneration", config_, options_, traits);
        Module& shared = model->add<CalledAs<Embedding>>("shared", CallPattern{.share = 0}, traits.vocabulary,
                                                         mlp_.hidden, model->dtype());
        const int64_t layers = config_["num_layers"].integerOr(6, 1, config_limit::layers);
        Module& encoder = addStack(*model, shared, layers, false);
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
    Module& addNorm(Composite& parent, const std::string& name) const {
        return parent.add<RmsNorm>(name, mlp_.hidden, epsilon_, parent.dtype(), "T5LayerNorm");
    }

    void finishLayer(Chain& layer, Module& work) const {
        layer.runs({Step::residual({addNorm(layer, "layer_norm"), work})}).addDropout("dropout");
    }

    Attention& addAttention(PartList& layers, AttentionShape::Sees sees) const {
        using enum Attention::Part;
        AttentionShape shape = attention_;
        shape.sees = sees;
        shape.isBiased = sees != AttentionShape::Sees::Encoder;
        auto& layer = layers.append<Chain>(shape.isBiased ? "T5LayerSelfAttention" : "T5LayerCrossAttention",
                                           mlp_.hidden);
        auto& attention = layer.addPart<Attention>(shape.isBiased ? "SelfAttention" : "EncDecAttention",
                                                   "T5Attention", shape);
        attention.addProjections({{{Query, "q", false}, {Key, "k", false}, {Value, "v", false}}});
        attention.addOutput("o", false);
        finishLayer(layer, attention);
        return attention;
    }

    void addFeedForward(PartList& layers) const {
        auto& layer = layers.append<Chain>("T5LayerFF", mlp_.hidden);
        if (isGated_) {
            finishLayer(layer, layer.addPart<GatedMlp>("DenseReluDense", "T5DenseGatedActDense", mlp_)
                                   .addChildren({"wi_0", "wi_1", "wo", "act", "dropout"}));
            return;
        }
        auto& mlp = layer.addPart<Chain>("DenseReluDense", "T5DenseActDense", mlp_.hidden);
        Module& up = mlp.addLinear("wi", mlp_.hidden, mlp_.inner, false);
        Module& down = mlp.addLinear("wo", mlp_.inner, mlp_.hidden, false);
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
            block.takes(mlp_.hidden);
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
