#include "core/checkpoint/embedding_recipe.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/module_path.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

struct PoolingName {
    EmbeddingRecipe::Pooling pooling;
    /// As the value of pooling_mode, and as a flag of its own in older files.
    const char* mode;
    const char* flag;
};

constexpr std::array<PoolingName, 4> poolingNames{
    {{EmbeddingRecipe::Pooling::Mean, "mean", "pooling_mode_mean_tokens"},
     {EmbeddingRecipe::Pooling::First, "cls", "pooling_mode_cls_token"},
     {EmbeddingRecipe::Pooling::Last, "lasttoken", "pooling_mode_lasttoken"},
     {EmbeddingRecipe::Pooling::Largest, "max", "pooling_mode_max_tokens"}}};

EmbeddingRecipe::Pooling readPoolingMode(const JsonView& settings) {
    constexpr const char* known = "one of mean, cls, lasttoken and max";
    if (const JsonView mode = settings["pooling_mode"]) {
        for (const PoolingName& name : poolingNames) {
            if (mode.json() == name.mode) return name.pooling;
        }
        mode.expectBuiltIn(known);
    }
    std::optional<EmbeddingRecipe::Pooling> chosen;
    for (const JsonView& flag : settings.members()) {
        if (!flag.key().starts_with("pooling_mode_") || !flag.flagOr(false)) continue;
        const auto name = std::ranges::find_if(
            poolingNames, [&](const PoolingName& each) { return flag.key() == each.flag; });
        if (name == poolingNames.end() || chosen) flag.expectBuiltIn(known);
        chosen = name->pooling;
    }
    return chosen.value_or(EmbeddingRecipe::Pooling::Mean);
}

std::string kindOfStep(const JsonView& step) {
    const bool hasType = step.json().is_object() && step["type"].json().is_string();
    return hasType ? std::string(lastSegment(step["type"].text())) : "";
}

EmbeddingRecipe::Pooling readPoolingStep(const JsonView& step, const EmbeddingRecipe::FileReader& readFile) {
    const std::string name = step["path"].text() + "/config.json";
    if (!staysInsideFolder(name)) step["path"].expect("a folder inside the model's");
    const Json settings = readFile(name);
    if (settings.is_null())
        throw NotBuiltIn(concat("modules.json calls for ", inQuotes(name), ", which is missing. Add it."));
    return readPoolingMode(JsonView(settings, name));
}

/// Gives the most tokens that an input may have, or 0.
int64_t readInputSettings(const EmbeddingRecipe::FileReader& readFile) {
    constexpr const char* name = "sentence_bert_config.json";
    const Json file = readFile(name);
    const JsonView settings(file, name);
    if (settings["do_lower_case"].flagOr(false)) settings["do_lower_case"].expectBuiltIn("only false");
    return settings["max_seq_length"].integerOr(0);
}

/// sentence-transformers would put a prompt before each text, or cut each vector short.
void refuseEncodingSettings(const EmbeddingRecipe::FileReader& readFile) {
    constexpr const char* name = "config_sentence_transformers.json";
    const Json file = readFile(name);
    const JsonView settings(file, name);
    const JsonView prompt = settings["default_prompt_name"];
    if (prompt && !settings["prompts"][prompt.text()].textOr("").empty())
        prompt.expectBuiltIn("only null, with any such prompt typed before the text");
    if (settings["truncate_dim"]) settings["truncate_dim"].expectBuiltIn("only null");
}

}  // namespace

std::optional<EmbeddingRecipe> EmbeddingRecipe::read(const FileReader& readFile) {
    const Json list = readFile("modules.json");
    if (!list.is_array()) return std::nullopt;
    const std::vector<JsonView> steps = JsonView(list, "modules.json").elements();
    if (std::ranges::count(steps, "Pooling", &kindOfStep) == 0) return std::nullopt;

    EmbeddingRecipe recipe;
    try {
        constexpr std::array order{"Transformer", "Pooling", "Normalize"};
        for (size_t index = 0; index < steps.size(); ++index) {
            if (index >= order.size() || kindOfStep(steps[index]) != order.at(index))
                steps[index]["type"].expectBuiltIn("Transformer, Pooling and Normalize, in that order");
        }
        recipe.pooling = readPoolingStep(steps.at(1), readFile);
        recipe.longestInput = readInputSettings(readFile);
        refuseEncodingSettings(readFile);
    } catch (const NotBuiltIn& error) {
        recipe.obstacle = error.what();
    }
    recipe.normalises = steps.size() > 2;
    return recipe;
}

}  // namespace layerlane
