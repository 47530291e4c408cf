#include "core/checkpoint/adapter/base_config.h"

#include <algorithm>
#include <initializer_list>

#include "core/base/module_path.h"

namespace layerlane {
namespace {

/// "Llama" of "LlamaForCausalLM", "GPT2" of "GPT2LMHeadModel" and "Bert" of "BertModel".
std::string familyOfClass(const std::string& className) {
    return className.substr(0, std::min({className.find("For"), className.find("WithLMHead"),
                                         className.find("LMHead"), className.rfind("Model")}));
}

std::string classForTask(const std::string& className, const JsonView& adapter) {
    const JsonView task = adapter["task_type"];
    if (!task) return adapter["auto_mapping"]["base_model_class"].textOr(className);
    const std::string family = familyOfClass(className);
    const bool makesText = className.empty() || className.ends_with("LMHeadModel") ||
                           className.ends_with("ForCausalLM") ||
                           className.ends_with("ForConditionalGeneration");
    if (task.text() == "CAUSAL_LM")
        return makesText ? className : family + (family == "GPT2" ? "LMHeadModel" : "ForCausalLM");
    if (task.text() == "SEQ_2_SEQ_LM") return makesText ? className : family + "ForConditionalGeneration";
    if (family.empty()) task.expectBuiltIn("CAUSAL_LM or SEQ_2_SEQ_LM, on a base without 'architectures'");
    if (task.text() == "SEQ_CLS") return family + "ForSequenceClassification";
    if (task.text() == "FEATURE_EXTRACTION") return family + "Model";
    task.expectBuiltIn("CAUSAL_LM, SEQ_2_SEQ_LM, SEQ_CLS or FEATURE_EXTRACTION");
}

/// Of the first matrix whose module's path ends in one of those ways; 0 if there is none.
int64_t rowsOfAny(const TensorIndex& tensors, std::initializer_list<const char*> endings) {
    for (const auto& [name, tensor] : tensors) {
        const std::string dotted = "." + name;
        const auto isIt = [&](const char* ending) {
            return dotted.ends_with(concat(".", ending, ".weight"));
        };
        if (tensor.shape.size() == 2 && std::ranges::any_of(endings, isIt)) return tensor.shape[0];
    }
    return 0;
}

}  // namespace

BaseChanges BaseChanges::between(const JsonView& baseConfig, const JsonView& adapterConfig,
                                 const TensorIndex& adapterTensors) {
    const std::vector<JsonView> classes = baseConfig["architectures"].elements();
    const std::string ownClass = classes.empty() ? "" : classes.front().text();
    const std::string className = classForTask(ownClass, adapterConfig);
    const int64_t labels = rowsOfAny(adapterTensors, {"score", "classifier", "classifier.out_proj"});
    const int64_t ownLabels = baseConfig["id2label"] ? std::ssize(baseConfig["id2label"].members())
                                                     : baseConfig["num_labels"].integerOr(2);
    const int64_t vocabulary =
        rowsOfAny(adapterTensors, {"embed_tokens", "wte", "embed_in", "word_embeddings", "shared"});
    return {className == ownClass ? "" : className, labels == ownLabels ? 0 : labels,
            vocabulary == baseConfig["vocab_size"].integerOr(vocabulary) ? 0 : vocabulary};
}

void BaseChanges::applyTo(Json& baseConfig) const {
    if (!className.empty()) baseConfig["architectures"] = Json::array({className});
    if (vocabulary > 0) baseConfig["vocab_size"] = vocabulary;
    if (labels == 0) return;
    for (const char* key : {"id2label", "label2id"}) baseConfig.erase(key);
    baseConfig["num_labels"] = labels;
}

}  // namespace layerlane
