#include "core/models/wrappers.h"

#include <algorithm>

#include "core/base/strings.h"

namespace layerlane {
namespace {

/// These checkpoints were published when the text model held the head, and still have its names from then.
StoredNames namesWithHeadInside(std::initializer_list<const char*> towers) {
    StoredNames names{
        .starts = {{"language_model.model", "model.language_model"}, {"language_model.lm_head", "lm_head"}}};
    for (const char* tower : towers) names.starts.emplace_back(tower, concat("model.", tower));
    return names;
}

Wrapper gemma3Wrapper() {
    Wrapper gemma{.name = "Gemma3",
                  .textTypes = {"gemma3_text"},
                  .addBefore = &addSiglipTower,
                  .ties = true,
                  .names = namesWithHeadInside({"vision_tower", "multi_modal_projector"}),
                  .ignoredKeys = {"final_logit_softcapping"}};
    gemma.names.renames = {{"vision_tower.vision_model", "vision_tower"}};
    return gemma;
}

Wrapper kimiWrapper() {
    Wrapper kimi{.name = "Kimi_K25",
                 .textTypes = {"deepseek_v3", "kimi_k2"},
                 .addBefore = &addKimiTower,
                 .addAfter = &addKimiProjector,
                 .ties = true,
                 .names = namesWithHeadInside({"vision_tower", "mm_projector"})};
    // The layers are published under the first name, and transformers saves them under the second.
    kimi.names.starts.insert(kimi.names.starts.begin(),
                             {{"language_model.model.layers", "model.language_model.layers"},
                              {"language_model.model.blocks", "model.language_model.layers"}});
    // transformers splits and reorders these tensors as it loads them, so they are not the modules' own.
    kimi.names.unused = {"vision_tower", "mm_projector"};
    return kimi;
}

}  // namespace

const std::map<std::string, Wrapper>& wrappers() {
    static const std::map<std::string, Wrapper> all = {
        {"gemma3", gemma3Wrapper()},
        {"gemma4",
         {"Gemma4", {"gemma4_text"}, &addGemma4VisionTower, &addGemma4AudioTowerAndEmbedders, true}},
        {"glm5_next", {"Glm5Next", {"glm5_next_text"}, &addGlmTower}},
        {"kimi_k25", kimiWrapper()},
        {"llama4",
         {.name = "Llama4",
          .textTypes = {"llama4_text"},
          .addBefore = &addLlama4Tower,
          .headIsInside = true}},
        {"mistral3",
         {.name = "Mistral3",
          .textTypes = {"mistral", "ministral3", "llama"},
          .addBefore = &addPixtralTower,
          .ties = true,
          .names = namesWithHeadInside({"vision_tower", "multi_modal_projector"})}},
        {"qwen3_5", {"Qwen3_5", {"qwen3_5_text"}, &addQwenTower}},
        {"qwen3_5_moe", {"Qwen3_5Moe", {"qwen3_5_moe_text"}, &addQwenTower}},
        {"qwen3_vl", {"Qwen3VL", {"qwen3_vl_text"}, &addQwen3VlTower}},
        {"qwen3_vl_moe", {"Qwen3VLMoe", {"qwen3_vl_moe_text"}, &addQwen3VlTower}},
        {"qwen4_exp", {"Qwen4Exp", {"qwen4_exp_text"}, &addQwenTower}},
    };
    return all;
}

Json Wrapper::textSettings(const JsonView& config) const {
    const JsonView text = config["text_config"];
    if (!text.json().is_object()) text.expectBuiltIn(concat(name, " with an object of settings here"));
    const std::string type =
        textTypes.size() > 1 ? text["model_type"].textOr(textTypes.front()) : textTypes.front();
    if (std::ranges::count(textTypes, type) == 0) text["model_type"].expectBuiltIn(join(textTypes, ", "));
    // Only a config of its own makes transformers take such a Mistral for a Ministral.
    if (type == "mistral" && text["layer_types"])
        text["layer_types"].expectBuiltIn("mistral only without it");

    Json settings = text.json();
    settings["model_type"] = type;
    if (!headIsInside) settings["tie_word_embeddings"] = config["tie_word_embeddings"].flagOr(ties);
    for (const std::string& key : ignoredKeys) settings.erase(key);
    return settings;
}

StoredNames Wrapper::namesAround(StoredNames text) const {
    text.renames.insert(text.renames.end(), names.renames.begin(), names.renames.end());
    text.unused.insert(text.unused.end(), names.unused.begin(), names.unused.end());
    // The family names some of its unused tensors by a path from its own root.
    for (std::string& path : text.unused) {
        if (!headIsInside && path.starts_with("model.")) path.erase(0, path.find('.') + 1);
    }
    text.starts = names.starts;
    return text;
}

}  // namespace layerlane
