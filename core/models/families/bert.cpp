// BERT and RoBERTa, which differ in their positions and heads.

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/models/encoder.h"
#include "core/models/families.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mlp.h"

namespace layerlane {
namespace {

class BertBuilder {
public:
    BertBuilder(const JsonView& config, const ModelOptions& options, const std::string& family)
        : config_(config),
          family_(family),
          isRoberta_(family == "Roberta"),
          classes_{family + "ForMaskedLM",
                   family + "ForSequenceClassification",
                   family + "Model",
                   {"ForMaskedLM", "ForPreTraining"}},
          head_(readHead(config, options, classes_)),
          hasPooler_(hasPooler(options, lowered(family))),
          ties_(tiesHead(config, options, true)),
          hidden_(config["hidden_size"].integerOr(768, 1, config_limit::hidden)),
          positions_(config["max_position_embeddings"].integerOr(512, 1, config_limit::positions)),
          epsilon_(config["layer_norm_eps"].numberOr(1e-12)),
          activation_(Activation::read(config["hidden_act"], "gelu")),
          model_(Model::make(classes_.of(head_), config, options, readTraits())) {}

    std::unique_ptr<Model> build() {
        Stack& stack = addBase(*model_, head_, classes_.headless);
        Module& embeddings = addEmbeddings(stack);
        auto& encoder = stack.addPart<Stack>("encoder", family_ + "Encoder");
        PartList& blocks = PartList::addTo(encoder, "layer");
        for (int64_t left = config_["num_hidden_layers"].integerOr(12, 1, config_limit::layers); left > 0;
             --left)
            fillBlock(blocks.append<Chain>(family_ + "Layer", hidden_));
        runEncoderBlocks(*model_, encoder, blocks, hidden_);
        stack.runs({embeddings, encoder});
        if (head_ == Head::None) {
            if (hasPooler_) addPooler(stack, neverCalled);
            model_->setStateWidth(hidden_);
        } else if (head_ == Head::Usual) {
            model_->runs({stack, isRoberta_ ? addRobertaMaskHead() : addBertMaskHead()});
        } else if (isRoberta_) {
            model_->runs({stack, keepFirstPosition(), addRobertaClassifier()});
        } else {
            stack.runs({embeddings, encoder, keepFirstPosition(), addPooler(stack, oncePerSequence)});
            model_->addDropout("dropout");
            model_->runs({stack, model_->add<CalledAs<Linear>>("classifier", oncePerSequence, hidden_,
                                                               model_->traits().logits,
                                                               LinearOptions{true, model_->dtype()})});
        }
        return std::move(model_);
    }

private:
    ModelTraits readTraits() const {
        if (config_["is_decoder"].flagOr(false)) config_["is_decoder"].expectBuiltIn("only false");
        if (config_["position_embedding_type"].textOr("absolute") != "absolute")
            config_["position_embedding_type"].expectBuiltIn("only absolute");
        ModelTraits traits{
            .task = encoderTask(head_),
            .vocabulary =
                config_["vocab_size"].integerOr(isRoberta_ ? 50265 : 30522, 1, config_limit::vocabulary),
            .names = {isRoberta_ ? "roberta" : "bert", {}, {"seq_relationship"}},
            .tokenTypes = config_["type_vocab_size"].integerOr(2, 1, config_limit::vocabulary)};
        traits.padToken = config_["pad_token_id"].integerOr(isRoberta_ ? 1 : 0, 0, traits.vocabulary - 1);
        traits.positionLimit = positions_ - (isRoberta_ ? traits.padToken + 1 : 0);
        if (traits.positionLimit < 1) config_["max_position_embeddings"].expect("above pad_token_id + 1");
        if (head_ == Head::None) {
            traits.names.unused.emplace_back(isRoberta_ ? "lm_head" : "cls");
        } else if (isRoberta_ || head_ == Head::Usual) {
            traits.names.unused.emplace_back("pooler");
        }
        if (head_ == Head::SequenceClassifier) readLabels(config_, traits);
        return traits;
    }

    Module& addEmbeddings(Stack& stack) {
        auto& embeddings = stack.addPart<Chain>("embeddings", family_ + "Embeddings", 0);
        embeddings.alwaysTakeKeywords();
        embeddings.setInputBytes(32);
        const auto addPositionTable = [&] {
            return &embeddings.addEmbedding("position_embeddings", positions_, hidden_);
        };
        words_ = &embeddings.addEmbedding("word_embeddings", model_->traits().vocabulary, hidden_);
        Module* positions = isRoberta_ ? nullptr : addPositionTable();
        Module& types =
            embeddings.addEmbedding("token_type_embeddings", model_->traits().tokenTypes, hidden_);
        Module& norm = embeddings.addLayerNorm("LayerNorm", hidden_, epsilon_);
        embeddings.addDropout("dropout");
        if (isRoberta_) positions = addPositionTable();

        const auto typesOf = [](const Arguments& arguments) {
            const Value& given = arguments.keywords[keyword::tokenTypes];
            return given.isTensor() ? given.tensor() : at::zeros({1, 1}, arguments.tensor(0).options());
        };
        // RoBERTa counts the tokens that are not padding, from after the padding token's own id.
        const auto skipPadding = [pad = model_->traits().padToken](const Arguments& arguments) {
            const at::Tensor real = arguments.tensor(0).ne(pad);
            return real.cumsum(1) * real + pad;
        };
        return embeddings.runs(
            {words_, Step::addRows(types, typesOf),
             isRoberta_ ? Step::addRows(*positions, skipPadding) : Step::addRows(*positions, &countPositions),
             norm});
    }

    /// Takes what a part of the block made, and what that was made from.
    Module& addOutput(Chain& parent, const std::string& className, int64_t width) const {
        auto& output = parent.addPart<Chain>("output", className, width);
        output.setInputBytes(output.bytes(width + hidden_));
        Module& dense = output.addLinear("dense", width, hidden_);
        output.runs({dense, Step::addSecondInput(), output.addLayerNorm("LayerNorm", hidden_, epsilon_)})
            .addDropout("dropout");
        return output;
    }

    void fillBlock(Chain& block) const {
        using enum Attention::Part;
        auto& attention = block.addPart<Chain>("attention", family_ + "Attention", hidden_);
        auto& self = attention.addPart<Attention>(
            "self", family_ + "SelfAttention",
            AttentionShape::read(config_["num_attention_heads"], 12, hidden_, AttentionShape::Sees::All));
        self.addProjections({{{Query, "query"}, {Key, "key"}, {Value, "value"}}});
        self.addDropout("dropout");
        attention.runs({Step::joinedBy({self}, addOutput(attention, family_ + "SelfOutput", hidden_))});

        const int64_t inner = config_["intermediate_size"].integerOr(3072, 1, config_limit::inner);
        auto& intermediate = block.addPart<Chain>("intermediate", family_ + "Intermediate", hidden_);
        intermediate.runs({intermediate.addLinear("dense", hidden_, inner),
                           intermediate.addActivation("intermediate_act_fn", activation_, inner)});
        block.runs({attention, Step::joinedBy({intermediate}, addOutput(block, family_ + "Output", inner))});
    }

    /// Checkpoints hold its bias under the head's own name.
    Module& addDecoder(Chain& head) const {
        Weight& bias = head.addWeight("bias", {model_->traits().vocabulary});
        Module& decoder = head.addLinear("decoder", hidden_, model_->traits().vocabulary);
        if (!ties_) return decoder;
        decoder.weight("weight").tieTo(words_->weight("weight"));
        decoder.weight("bias").tieTo(bias);
        return decoder;
    }

    Module& addBertMaskHead() {
        auto& holder = model_->addPart<Chain>("cls", "BertOnlyMLMHead", hidden_);
        auto& head = holder.addPart<Chain>("predictions", "BertLMPredictionHead", hidden_);
        auto& transform = head.addPart<Chain>("transform", "BertPredictionHeadTransform", hidden_);
        transform.runs({transform.addLinear("dense", hidden_, hidden_),
                        transform.addActivation("transform_act_fn", activation_, hidden_),
                        transform.addLayerNorm("LayerNorm", hidden_, epsilon_)});
        return holder.runs({head.runs({transform, addDecoder(head)})});
    }

    Module& addRobertaMaskHead() {
        auto& head = model_->addPart<Chain>("lm_head", "RobertaLMHead", hidden_);
        return head.runs({head.addLinear("dense", hidden_, hidden_),
                          Step([](const at::Tensor& x, Arguments&) { return at::gelu(x); }, {}),
                          head.addLayerNorm("layer_norm", hidden_, epsilon_), addDecoder(head)});
    }

    Module& addPooler(Stack& stack, CallPattern calls) const {
        auto& pooler = stack.addPart<Chain>("pooler", family_ + "Pooler", hidden_);
        pooler.setCalls(calls);
        return pooler.runs({pooler.addLinear("dense", hidden_, hidden_),
                            pooler.addActivation("activation", Activation::named("tanh"), hidden_)});
    }

    Module& addRobertaClassifier() {
        auto& head = model_->addPart<Chain>("classifier", "RobertaClassificationHead", hidden_);
        head.setCalls(oncePerSequence);
        Module& dense = head.addLinear("dense", hidden_, hidden_);
        head.addDropout("dropout");
        return head.runs({dense, Step([](const at::Tensor& x, Arguments&) { return x.tanh(); }, {}),
                          head.addLinear("out_proj", hidden_, model_->traits().logits)});
    }

    JsonView config_;
    std::string family_;
    bool isRoberta_;
    HeadClasses classes_;
    Head head_;
    bool hasPooler_;
    bool ties_;
    int64_t hidden_;
    int64_t positions_;
    double epsilon_;
    Activation activation_;
    std::unique_ptr<Model> model_;
    Module* words_ = nullptr;
};

}  // namespace

std::unique_ptr<Model> buildBert(const JsonView& config, const ModelOptions& options) {
    return BertBuilder(config, options, "Bert").build();
}

std::unique_ptr<Model> buildRoberta(const JsonView& config, const ModelOptions& options) {
    return BertBuilder(config, options, "Roberta").build();
}

}  // namespace layerlane
