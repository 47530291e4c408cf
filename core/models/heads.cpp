#include "core/models/heads.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <optional>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/models/decoder.h"
#include "core/models/parts/config_limits.h"
#include "core/models/wrappers.h"

namespace layerlane {
namespace {

/// Whether auto_map says that the class is in the model's own Python files.
bool isOwnCode(const JsonView& config, const std::string& className) {
    const Json& map = config["auto_map"].json();
    return map.is_object() && std::ranges::any_of(map, [&](const Json& place) {
               return place.is_string() && place.get<std::string>().ends_with("." + className);
           });
}

/// Models' own code spells some classes otherwise than transformers, as KimiK25 for Kimi_K25.
std::string plainlySpelled(const std::string& className) {
    std::string letters = lowered(className);
    std::erase(letters, '_');
    return letters;
}

std::optional<Head> headNamed(const JsonView& config, const std::string& name, const HeadClasses& classes) {
    for (const Head head : {Head::Usual, Head::SequenceClassifier, Head::None}) {
        if (!name.empty() && plainlySpelled(name) == plainlySpelled(classes.of(head))) return head;
    }
    if (isOwnCode(config, name)) return std::nullopt;
    // The Auto classes go by model_type, whatever family the class is named after.
    if (std::ranges::any_of(classes.usualEndings,
                            [&](const std::string& end) { return name.ends_with(end); }))
        return Head::Usual;
    if (!classes.sequenceClassifier.empty() && name.ends_with("ForSequenceClassification"))
        return Head::SequenceClassifier;
    return std::nullopt;
}

/// Without a class in the config, only the checkpoint can show that the usual head is not the model's.
void refuseUnnamedHead(const JsonView& named, const ModelOptions& options, const HeadClasses& classes) {
    if (!options.stored || classes.usual.ends_with("Classification")) return;
    for (const char* name :
         {"score.weight", "classifier.weight", "classifier.out_proj.weight", "qa_outputs.weight"}) {
        if (options.stored->contains(name))
            throw NotBuiltIn(concat("The checkpoint holds ", inQuotes(name), ", which is no part of ",
                                    classes.usual, ". Name the model's class in the config's ",
                                    inQuotes(named.key()), "."));
    }
}

/// As in transformers, that is the last token that is not the padding token. Without such a token, where
/// transformers takes no batches, the mask says which it is.
Step keepLastToken(std::optional<int64_t> padToken) {
    return {[padToken](const at::Tensor& hidden, Arguments& arguments) {
                const at::Tensor& ids = arguments.tensor(0);
                const Value& mask = arguments.keywords[keyword::attentionMask];
                const at::Tensor isReal = padToken          ? ids.ne(*padToken)
                                          : mask.isTensor() ? mask.tensor().ne(0)
                                                            : ids.ge(0);
                const at::Tensor last =
                    (moveTensor(isReal, at::kCPU) * at::arange(ids.size(1), at::kLong)).argmax(1);
                const at::Tensor rows = last + at::arange(ids.size(0), at::kLong) * ids.size(1);
                return hidden.flatten(0, 1).index_select(0, moveTensor(rows, hidden.device())).unsqueeze(1);
            },
            {}};
}

}  // namespace

Head readHead(const JsonView& config, const ModelOptions& options, const HeadClasses& classes) {
    const JsonView named = config["architectures"];
    const std::vector<JsonView> names = named.elements();
    const std::optional<Head> head =
        names.empty() ? Head::Usual : headNamed(config, names.front().text(), classes);
    if (!head) {
        std::vector<std::string> known{classes.usual, classes.sequenceClassifier, classes.headless};
        std::erase(known, "");
        named.expectBuiltIn(join(known, ", "));
    }
    if (names.empty() && !options.embedding) refuseUnnamedHead(named, options, classes);
    if (!options.embedding) return *head;
    // sentence-transformers drops whatever head the config names.
    if (!options.embedding->obstacle.empty()) throw NotBuiltIn(options.embedding->obstacle);
    if (classes.headless.empty())
        throw NotBuiltIn(
            concat("modules.json calls for ", classes.usual, " without its head, which is not built in."));
    return Head::None;
}

Stack& addBase(Model& model, Head head, const std::string& className) {
    return head == Head::None ? model : model.addPart<Stack>(model.traits().names.basePrefix, className);
}

void readLabels(const JsonView& config, ModelTraits& traits) {
    const std::vector<JsonView> named = config["id2label"].members();
    traits.logits =
        config["num_labels"].integerOr(named.empty() ? 2 : std::ssize(named), 1, config_limit::inner);
    for (int64_t label = 0; label < traits.logits; ++label) traits.labels.push_back(concat("LABEL_", label));
    // transformers drops the names if num_labels disagrees with them.
    for (const JsonView& label : std::ssize(named) == traits.logits ? named : std::vector<JsonView>()) {
        const int64_t index = parseInteger(label.key()).value_or(-1);
        if (index < 0 || index >= traits.logits)
            label.fail(concat("is no label's number. Number them from 0 to ", traits.logits - 1, "."));
        traits.labels[index] = label.text();
    }

    using enum ModelTraits::Scores;
    // With one output and no problem_type, transformers trains a regression. Reward models are such.
    const JsonView type = config["problem_type"];
    const std::string problem =
        type.textOr(traits.logits == 1 ? "regression" : "single_label_classification");
    if (problem == "regression") {
        traits.scores = Plain;
    } else if (problem == "multi_label_classification") {
        traits.scores = EachLabel;
    } else if (problem != "single_label_classification" || traits.logits == 1) {
        type.expect(
            "regression, multi_label_classification or, with several labels, single_label_classification");
    }
}

DecoderFrame::DecoderFrame(const JsonView& config, const ModelOptions& options, ModelTraits traits,
                           const std::string& generator, const std::string& baseClass)
    : wrapping_(options.wrapping) {
    const HeadClasses classes{generator,
                              baseClass.substr(0, baseClass.rfind("Model")) + "ForSequenceClassification",
                              baseClass,
                              {"ForCausalLM", "LMHeadModel"}};
    traits.isDecoder = true;
    if (wrapping_ != nullptr) {
        startWrapped(config, options, std::move(traits), classes);
    } else {
        startAlone(config, options, std::move(traits), classes);
    }
}

void DecoderFrame::startAlone(const JsonView& config, const ModelOptions& options, ModelTraits traits,
                              const HeadClasses& classes) {
    head_ = readHead(config, options, classes);
    if (head_ != Head::Usual) {
        traits.task = head_ == Head::None ? Task::EmbedText : Task::ClassifyText;
        traits.names.unused.insert(traits.names.unused.end(), {"lm_head", "embed_out"});
        // Some configs write -1 for none.
        const int64_t padToken = config["pad_token_id"].integerOr(-1, -1);
        hasPadToken_ = padToken >= 0 && padToken < traits.vocabulary;
        traits.padToken = hasPadToken_ ? padToken : 0;
    }
    if (head_ == Head::SequenceClassifier) readLabels(config, traits);
    model_ = Model::make(classes.of(head_), config, options, std::move(traits));
    headOwner_ = model_.get();
    body_ = base_ = &addBase(*model_, head_, classes.headless);
}

void DecoderFrame::startWrapped(const JsonView& config, const ModelOptions& options, ModelTraits traits,
                                const HeadClasses& textClasses) {
    const auto& [wrapper, whole] = *wrapping_;
    const HeadClasses classes{.usual = wrapper.name + "ForConditionalGeneration",
                              .usualEndings = {"ForConditionalGeneration", "ForCausalLM"}};
    head_ = readHead(whole, options, classes);
    traits.modelType = whole["model_type"].text();
    traits.textType = config["model_type"].text();
    traits.names = wrapper.namesAround(std::move(traits.names));
    model_ = Model::make(classes.usual, whole, options, std::move(traits));
    if (wrapper.headIsInside) {
        wrapper.addBefore(*model_, whole, wrapper.name);
        headOwner_ = &model_->addPart<Stack>("language_model", textClasses.usual);
        body_ = base_ = &headOwner_->addPart<Stack>("model", textClasses.headless);
    } else {
        headOwner_ = model_.get();
        body_ = &model_->addPart<Stack>("model", wrapper.name + "Model");
        wrapper.addBefore(*body_, whole, wrapper.name);
        base_ = &body_->addPart<Stack>("language_model", textClasses.headless);
    }
}

void DecoderFrame::finishWrapping() {
    const auto& [wrapper, whole] = *wrapping_;
    Stack& holder = wrapper.headIsInside ? *model_ : *body_;
    if (wrapper.addAfter != nullptr) wrapper.addAfter(holder, whole, wrapper.name);
    holder.runs({wrapper.headIsInside ? headOwner_ : base_});
}

std::unique_ptr<Model> DecoderFrame::finish(int64_t width, const Generator& generator) {
    const ModelTraits& traits = model_->traits();
    if (head_ == Head::Usual) {
        runDecoder(*headOwner_, {*body_},
                   headOwner_->addHead("lm_head", width, traits.vocabulary, generator.table, generator.bias),
                   generator.afterwards);
    } else if (head_ == Head::SequenceClassifier) {
        model_->runs({*base_, keepLastToken(hasPadToken_ ? std::optional(traits.padToken) : std::nullopt),
                      model_->add<CalledAs<Linear>>("score", oncePerSequence, width, traits.logits,
                                                    LinearOptions{false, model_->dtype()})});
    } else {
        model_->setStateWidth(width);
    }
    if (wrapping_ != nullptr) finishWrapping();
    return std::move(model_);
}

}  // namespace layerlane
