#include "core/checkpoint/quantisation_notes.h"

#include "core/base/strings.h"

namespace layerlane {
namespace {

const Json& noteAt(const Json& object, const char* key) {
    static const Json absent;
    const auto found = object.find(key);
    return found == object.end() ? absent : *found;
}

std::string notedText(const Json& object, const char* key) {
    const Json& value = noteAt(object, key);
    return value.is_string() ? printable(value.get<std::string>().substr(0, 100)) : "";
}

}  // namespace

void addModelOptNotes(Json& config, const Json& notes) {
    const Json& stated = noteAt(notes, "quantization").is_object() ? noteAt(notes, "quantization") : notes;
    // With no algorithm for the weights, only a cache is quantised, and they are as the config says.
    if (!config.is_object() || noteAt(stated, "quant_algo").is_null()) return;
    Json& settings = config["quantization_config"];
    if (!settings.is_object()) settings = Json::object();
    if (noteAt(settings, "quant_method").is_null()) settings["quant_method"] = "modelopt";
    if (!isModelOpt(settings)) return;
    for (const char* key : {"quant_algo", "exclude_modules", "group_size"}) {
        if (noteAt(settings, key).is_null() && stated.contains(key)) settings[key] = stated[key];
    }
}

bool isModelOpt(const Json& quantizationConfig) {
    const std::string method = notedText(quantizationConfig, "quant_method");
    if (!method.empty()) return method.starts_with("modelopt");
    return notedText(noteAt(quantizationConfig, "producer"), "name") == "modelopt" ||
           quantizationConfig.contains("quant_algo");
}

std::string quantisationMethodOf(const Json& quantizationConfig) {
    if (isModelOpt(quantizationConfig))
        return std::string(trimmed("ModelOpt " + notedText(quantizationConfig, "quant_algo")));
    // The first configs of bitsandbytes named no method, and transformers still goes by these two keys.
    if (noteAt(quantizationConfig, "load_in_8bit") == true ||
        noteAt(quantizationConfig, "load_in_4bit") == true)
        return "bitsandbytes";
    const std::string method = notedText(quantizationConfig, "quant_method");
    return method.empty() ? "an unnamed method" : method;
}

}  // namespace layerlane
