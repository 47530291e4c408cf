#include "core/models/families.h"

#include <set>

#include "core/base/strings.h"
#include "core/models/common_keys.h"
#include "core/models/matrix_encodings.h"
#include "core/models/wrappers.h"
#include "core/nn/build_scope.h"

namespace layerlane {

const std::map<std::string, Family>& families() {
    using enum Family::Fusing;
    using enum Family::Windows;
    static const std::map<std::string, Family> all = {
        {"bert", {&buildBert}},
        {"deepseek_v3", {&buildDeepseekV3, NotYet}},
        {"deepseek_v32", {&buildDeepseekV32, NotYet, ByLayer}},
        {"deepseek_v4", {&buildDeepseekV4, NotYet, ByLayer}},
        {"distilbert", {&buildDistilBert}},
        {"gemma2", {&buildGemma2, Supported, ByLayer}},
        {"gemma3_text", {&buildGemma3, Supported, ByLayer}},
        {"gemma4_text", {&buildGemma4, NotYet, OwnConfigs}},
        {"glm4_moe", {&buildGlm4Moe, NotYet}},
        {"glm4_moe_lite", {&buildGlm4MoeLite, NotYet}},
        {"glm5_next_text", {&buildGlm5Next, NotYet, ByLayer}},
        {"glm_moe_dsa", {&buildGlmMoeDsa, NotYet, ByLayer}},
        {"gpt2", {&buildGpt2, JoinedAlready}},
        {"gpt_neox", {&buildGptNeoX, JoinedAlready}},
        {"gpt_oss", {&buildGptOss, NotYet, ByLayer}},
        {"gptj", {&buildGptJ}},
        {"kimi_k2", {&buildDeepseekV3, NotYet}},
        {"llama", {&buildLlama}},
        {"llama4_text", {&buildLlama4, NotYet, ByLayer}},
        {"minimax_m2", {&buildMiniMaxM2, NotYet}},
        {"ministral3", {&buildMinistral3, Supported, AllLayers}},
        {"mistral", {&buildMistral, Supported, ByLayer}},
        {"mixtral", {&buildMixtral, Supported, AllLayers}},
        {"nemotron_h", {&buildNemotronH, NotYet, ByLayer}},
        {"opt", {&buildOpt}},
        {"phi3", {&buildPhi3, JoinedAlready, AllLayers}},
        {"qwen2", {&buildQwen2, Supported, ByLayer}},
        {"qwen3", {&buildQwen3, Supported, ByLayer}},
        {"qwen3_5_moe_text", {&buildQwen35Moe, NotYet, ByLayer}},
        {"qwen3_5_text", {&buildQwen35, NotYet, ByLayer}},
        {"qwen3_moe", {&buildQwen3Moe, Supported, AllLayers}},
        {"qwen3_next", {&buildQwen3Next, NotYet, ByLayer}},
        {"qwen4_exp_text", {&buildQwen4Exp, NotYet, ByLayer}},
        {"roberta", {&buildRoberta}},
        {"smollm3", {&buildSmolLm3, Supported, ByLayer}},
        {"t5", {&buildT5}},
        {"vit", {&buildVit}},
        {"whisper", {&buildWhisper, NotYet}},
    };
    return all;
}

namespace {

/// Null if there is none. Some have no class with a head, and so serve only inside a wrapper.
const Family* findTextFamily(const std::string& type) {
    static const std::map<std::string, Family> onlyWrapped = {{"qwen3_vl_moe_text", {&buildQwen3VlMoeText}},
                                                              {"qwen3_vl_text", {&buildQwen3VlText}}};
    for (const std::map<std::string, Family>* list : {&families(), &onlyWrapped}) {
        if (const auto found = list->find(type); found != list->end()) return &found->second;
    }
    return nullptr;
}

[[noreturn]] void refuseModelType(const JsonView& type) {
    std::set<std::string> names;
    for (const auto& [name, family] : families()) names.insert(name);
    for (const auto& [name, wrapper] : wrappers()) {
        if (findTextFamily(wrapper.textTypes.front()) != nullptr) names.insert(name);
    }
    type.expectBuiltIn(join({names.begin(), names.end()}, ", "));
}

std::unique_ptr<Model> buildFamily(const Family& family, const JsonView& config,
                                   const ModelOptions& options) {
    const BuildScope empty = BuildScope::empty();
    std::unique_ptr<Model> model = family.build(config, options);
    refuseUnhonouredKeys(config, family.windows, model->traits());
    setMatrixEncodings(*model, options);
    return model;
}

std::unique_ptr<Model> buildWrapped(const Wrapper& wrapper, const JsonView& config, ModelOptions options) {
    const Json settings = wrapper.textSettings(config);
    const JsonView text = config.asMember("text_config", settings);
    const Family* family = findTextFamily(text["model_type"].text());
    if (family == nullptr) refuseModelType(config["model_type"]);
    const Wrapping wrapping{wrapper, config};
    options.wrapping = &wrapping;
    return buildFamily(*family, text, options);
}

}  // namespace

const Family& familyOf(const ModelTraits& model) {
    return model.textType.empty() ? families().at(model.modelType) : *findTextFamily(model.textType);
}

std::unique_ptr<Model> buildModel(const JsonView& config, const ModelOptions& options) {
    const std::string type = config["model_type"].textOr("");
    if (const auto wrapper = wrappers().find(type); wrapper != wrappers().end())
        return buildWrapped(wrapper->second, config, options);
    const auto family = families().find(type);
    if (family == families().end()) refuseModelType(config["model_type"]);
    return buildFamily(family->second, config, options);
}

std::optional<DType> configuredDType(const JsonView& config) {
    const std::string name = config[config["dtype"] ? "dtype" : "torch_dtype"].textOr("");
    if (name.empty() && config["text_config"].json().is_object())
        return configuredDType(config["text_config"]);
    const auto dtype = DType::named(name.starts_with("torch.") ? name.substr(6) : name);
    return dtype && dtype->isComputeType() ? dtype : std::nullopt;
}

}  // namespace layerlane
