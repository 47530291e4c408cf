#include <ATen/ATen.h>

#include "core/models/encoder.h"
#include "core/models/families.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/convolution.h"
#include "core/models/parts/mlp.h"

namespace layerlane {
namespace {

/// One number, or a height and a width.
std::vector<int64_t> readSides(const JsonView& setting, int64_t fallback) {
    if (!setting.json().is_array())
        return std::vector(2, setting.integerOr(fallback, 1, config_limit::imageSide));
    if (setting.json().size() != 2) setting.expect("a number, or a height and a width");
    return setting.integers(1, config_limit::imageSide);
}

Module& addVitEmbeddings(Stack& stack, const Convolution::Shape& patch, int64_t patches) {
    const int64_t pixels = patch.channels * patch.kernel[0] * patch.kernel[1];
    auto& embeddings = stack.addPart<Chain>("embeddings", "ViTEmbeddings", pixels);
    const Weight& first = embeddings.addWeight("cls_token", {1, 1, patch.outputs});
    const Weight& positions = embeddings.addWeight("position_embeddings", {1, patches + 1, patch.outputs});
    auto& cutter = embeddings.addPart<Chain>("patch_embeddings", "ViTPatchEmbeddings", pixels);
    cutter.runs(
        {Step([](const at::Tensor& image, Arguments&) { return image.permute({0, 2, 3, 1}); }, {.copies = 0}),
         cutter.addPart<Convolution>("projection", "Conv2d", patch)});
    embeddings.addDropout("dropout");
    const auto place = [&first, &positions](const at::Tensor& hidden, Arguments&) {
        return at::cat({first.get().expand({hidden.size(0), -1, -1}), hidden}, 1).add_(positions.get());
    };
    return embeddings.runs({cutter, Step(place, {})});
}

void fillVitBlock(Chain& block, const AttentionShape& shape, const MlpShape& mlp, bool bias, double epsilon) {
    using enum Attention::Part;
    auto& attention = block.addPart<Attention>("attention", "ViTAttention", shape);
    attention.addProjections({{{Query, "q_proj", bias}, {Key, "k_proj", bias}, {Value, "v_proj", bias}}});
    attention.addOutput("o_proj", true);
    Module& first = block.addLayerNorm("layernorm_before", mlp.hidden, epsilon);
    Module& second = block.addLayerNorm("layernorm_after", mlp.hidden, epsilon);
    auto& feedForward = block.addPart<Chain>("mlp", "ViTMLP", mlp.hidden);
    Module& activation = feedForward.addActivation("activation_fn", mlp.activation, mlp.inner);
    feedForward.runs({feedForward.addLinear("fc1", mlp.hidden, mlp.inner), activation,
                      feedForward.addLinear("fc2", mlp.inner, mlp.hidden)});
    block.runs({Step::residual({first, attention}), Step::residual({second, feedForward})})
        .addDropout("dropout");
}

void addVitPooler(Stack& stack, const JsonView& config, int64_t hidden) {
    const int64_t width = config["pooler_output_size"].integerOr(hidden, 1, config_limit::hidden);
    auto& pooler = stack.addPart<Chain>("pooler", "ViTPooler", hidden);
    pooler.setCalls(neverCalled);
    pooler.runs({pooler.addLinear("dense", hidden, width),
                 pooler.addActivation("activation", Activation::read(config["pooler_act"], "tanh"), width)});
}

}  // namespace

std::unique_ptr<Model> buildVit(const JsonView& config, const ModelOptions& options) {
    const HeadClasses classes{"ViTForImageClassification", "", "ViTModel", {"ForImageClassification"}};
    const Head head = readHead(config, options, classes);
    const int64_t hidden = config["hidden_size"].integerOr(768, 1, config_limit::hidden);
    const double epsilon = config["layer_norm_eps"].numberOr(1e-12);
    AttentionShape attention =
        AttentionShape::read(config["num_attention_heads"], 12, hidden, AttentionShape::Sees::All);
    attention.headSize = config["head_dim"].integerOr(attention.headSize, 1, config_limit::headSize);
    const MlpShape mlp{hidden, config["intermediate_size"].integerOr(3072, 1, config_limit::inner),
                       Activation::read(config["hidden_act"], "gelu"), true};
    const std::vector<int64_t> image = readSides(config["image_size"], 224);
    const std::vector<int64_t> patch = readSides(config["patch_size"], 16);
    const int64_t channels = config["num_channels"].integerOr(3, 1, config_limit::channels);
    const int64_t patches = (image[0] / patch[0]) * (image[1] / patch[1]);
    if (patches == 0) config["patch_size"].expect("no more than image_size");
    ModelTraits traits{.task = head == Head::None ? Task::EmbedImage : Task::ClassifyImage,
                       .positionLimit = patches + 1,
                       .names = {"vit",
                                 {{"encoder.layer", "layers"},
                                  {"attention.query", "q_proj"},
                                  {"attention.key", "k_proj"},
                                  {"attention.value", "v_proj"},
                                  {"attention.output.dense", "attention.o_proj"},
                                  {"intermediate.dense", "mlp.fc1"},
                                  {"output.dense", "mlp.fc2"}},
                                 {head == Head::None ? "classifier" : "pooler"}},
                       .featureShape = {channels, image[0], image[1]}};
    if (head == Head::Usual) readLabels(config, traits);

    auto model = Model::make(classes.of(head), config, options, traits);
    model->setCalls({patches + 1, false});
    Stack& stack = addBase(*model, head, classes.headless);
    Module& embeddings = addVitEmbeddings(stack, {channels, hidden, patch, patch}, patches);
    PartList& blocks = PartList::addTo(stack, "layers");
    for (int64_t left = config["num_hidden_layers"].integerOr(12, 1, config_limit::layers); left > 0; --left)
        fillVitBlock(blocks.append<Chain>("ViTLayer", hidden), attention, mlp,
                     config["qkv_bias"].flagOr(true), epsilon);
    stack.runs({embeddings, blocks, stack.addLayerNorm("layernorm", hidden, epsilon)});
    if (head == Head::None) {
        if (hasPooler(options, "vit")) addVitPooler(stack, config, hidden);
        model->setStateWidth(hidden);
        return model;
    }
    model->runs({stack, keepFirstPosition(),
                 model->add<CalledAs<Linear>>("classifier", oncePerSequence, hidden, traits.logits,
                                              LinearOptions{true, model->dtype()})});
    return model;
}

}  // namespace layerlane
