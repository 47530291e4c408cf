#include <ATen/ATen.h>

#include "core/models/encoder.h"
#include "core/models/families.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/mlp.h"

namespace layerlane {
namespace {

constexpr double distilEpsilon = 1e-12;

void fillDistilBlock(Chain& block, const AttentionShape& shape, const MlpShape& mlp) {
    using enum Attention::Part;
    auto& attention = block.addPart<Attention>("attention", "DistilBertSelfAttention", shape);
    attention.addProjections({{{Query, "q_lin"}, {Key, "k_lin"}, {Value, "v_lin"}}});
    attention.addOutput("out_lin", true);
    attention.addDropout("dropout");
    Module& first = block.addLayerNorm("sa_layer_norm", mlp.hidden, distilEpsilon);
    auto& feedForward = block.addPart<Chain>("ffn", "FFN", mlp.hidden);
    feedForward.addDropout("dropout");
    feedForward.runs(addPlainMlp(feedForward, mlp, "lin1", "lin2", "activation"));
    block.runs({Step::residual({attention}), first, Step::residual({feedForward}),
                block.addLayerNorm("output_layer_norm", mlp.hidden, distilEpsilon)});
}

}  // namespace

std::unique_ptr<Model> buildDistilBert(const JsonView& config, const ModelOptions& options) {
    const HeadClasses classes{
        "DistilBertForMaskedLM", "DistilBertForSequenceClassification", "DistilBertModel", {"ForMaskedLM"}};
    const Head kind = readHead(config, options, classes);
    const bool classifies = kind == Head::SequenceClassifier;
    const int64_t hidden = eitherKey(config, "dim", "hidden_size").integerOr(768, 1, config_limit::hidden);
    const AttentionShape attention = AttentionShape::read(eitherKey(config, "n_heads", "num_attention_heads"),
                                                          12, hidden, AttentionShape::Sees::All);
    const MlpShape mlp{hidden, config["hidden_dim"].integerOr(3072, 1, config_limit::inner),
                       Activation::read(config["activation"], "gelu"), true};
    ModelTraits traits{
        .task = encoderTask(kind),
        .vocabulary = config["vocab_size"].integerOr(30522, 1, config_limit::vocabulary),
        .positionLimit = config["max_position_embeddings"].integerOr(512, 1, config_limit::positions),
        .names = {"distilbert"}};
    if (classifies) readLabels(config, traits);

    auto model = Model::make(classes.of(kind), config, options, traits);
    Module* activation =
        kind != Head::Usual ? nullptr : &model->addActivation("activation", mlp.activation, hidden);
    Stack& stack = addBase(*model, kind, classes.headless);
    auto& embeddings = stack.addPart<Chain>("embeddings", "Embeddings", 0);
    embeddings.setInputBytes(32);
    Module& words = embeddings.addEmbedding("word_embeddings", traits.vocabulary, hidden);
    embeddings
        .runs({words,
               Step::addRows(embeddings.addEmbedding("position_embeddings", traits.positionLimit, hidden),
                             &countPositions),
               embeddings.addLayerNorm("LayerNorm", hidden, distilEpsilon)})
        .addDropout("dropout");
    auto& encoder = stack.addPart<Stack>("transformer", "Transformer");
    PartList& blocks = PartList::addTo(encoder, "layer");
    for (int64_t left =
             eitherKey(config, "n_layers", "num_hidden_layers").integerOr(6, 1, config_limit::layers);
         left > 0; --left)
        fillDistilBlock(blocks.append<Chain>("TransformerBlock", hidden), attention, mlp);
    runEncoderBlocks(*model, encoder, blocks, hidden);
    stack.runs({embeddings, encoder});

    if (kind == Head::None) {
        model->setStateWidth(hidden);
        return model;
    }
    if (classifies) {
        const auto addOnce = [&](const char* name, int64_t outputs) {
            return &model->add<CalledAs<Linear>>(name, oncePerSequence, hidden, outputs,
                                                 LinearOptions{true, model->dtype()});
        };
        model
            ->runs({stack, keepFirstPosition(), addOnce("pre_classifier", hidden),
                    Step([](const at::Tensor& x, Arguments&) { return x.relu(); }, {}),
                    addOnce("classifier", traits.logits)})
            .addDropout("dropout");
        return model;
    }
    Module& transform = model->addLinear("vocab_transform", hidden, hidden);
    model->holds(transform, model->bytes(hidden));
    Module& norm = model->addLayerNorm("vocab_layer_norm", hidden, distilEpsilon);
    Module& head = model->addLinear("vocab_projector", hidden, traits.vocabulary);
    if (tiesHead(config, options, true)) head.weight("weight").tieTo(words.weight("weight"));
    model->runs({stack, transform, activation, norm, head}).addDropout("mlm_loss_fct", "CrossEntropyLoss");
    return model;
}

}  // namespace layerlane
