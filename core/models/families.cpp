#include "core/models/families.h"

#include "core/base/strings.h"
#include "core/models/common_keys.h"
#include "core/models/matrix_encodings.h"
#include "core/nn/build_scope.h"

namespace layerlane {

const std::map<std::string, Family>& families() {
    using enum Family::Fusing;
    using enum Family::Windows;
    static const std::map<std::string, Family> all = {
        {"bert", {&buildBert}},
        {"deepseek_v3", {&buildDeepseekV3, NotYet}},
        {"deepseek_v32", {&buildDeepseekV32, NotYet, ByLayer}},
        {"distilbert", {&buildDistilBert}},
        {"gemma2", {&buildGemma2, Supported, ByLayer}},
        {"gemma3_text", {&buildGemma3, Supported, ByLayer}},
        {"gemma4_text", {&buildGemma4, NotYet, OwnConfigs}},
        {"glm4_moe", {&buildGlm4Moe, NotYet}},
        {"glm4_moe_lite", {&buildGlm4MoeLite, NotYet}},
        {"glm_moe_dsa", {&buildGlmMoeDsa, NotYet, ByLayer}},
        {"gpt2", {&buildGpt2, JoinedAlready}},
        {"gpt_neox", {&buildGptNeoX, JoinedAlready}},
        {"gpt_oss", {&buildGptOss, NotYet, ByLayer}},
        {"gptj", {&buildGptJ}},
        {"kimi_k2", {&buildDeepseekV3, NotYet}},
        {"llama", {&buildLlama}},
        {"llama4_text", {&buildLlama4, NotYet, ByLayer}},
        {"minimax_m2", {&buildMiniMaxM2, NotYet}},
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
        {"roberta", {&buildRoberta}},
        {"smollm3", {&buildSmolLm3, Supported, ByLayer}},
        {"t5", {&buildT5}},
        {"vit", {&buildVit}},
        {"whisper", {&buildWhisper, NotYet}},
    };
    return all;
}

std::unique_ptr<Model> buildModel(const JsonView& config, const ModelOptions& options) {
    const JsonView type = config["model_type"];
    const auto family = families().find(type.textOr(""));
    if (family == families().end()) {
        std::vector<std::string> names;
        names.reserve(families().size());
        for (const auto& [name, each] : families()) names.push_back(name);
        type.expectBuiltIn(join(names, ", "));
    }
    const BuildScope empty = BuildScope::empty();
    std::unique_ptr<Model> model = family->second.build(config, options);
    refuseUnhonouredKeys(config, family->second.windows, model->traits());
    setMatrixEncodings(*model, options);
    return model;
}

std::optional<DType> configuredDType(const JsonView& config) {
    const std::string name = config[config["dtype"] ? "dtype" : "torch_dtype"].textOr("");
    const auto dtype = DType::named(name.starts_with("torch.") ? name.substr(6) : name);
    return dtype && dtype->isComputeType() ? dtype : std::nullopt;
}

}  // namespace layerlane
