#include "core/checkpoint/quantisation/quantiser_files.h"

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

/// The config's quantization_config, which is given `method` unless it names one.
Json& settingsWithMethod(Json& config, const std::string& method) {
    Json& settings = config["quantization_config"];
    if (!settings.is_object()) settings = Json::object();
    if (noteAt(settings, "quant_method").is_null()) settings["quant_method"] = method;
    return settings;
}

void addMissingKeys(Json& settings, const Json& stated, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
        if (noteAt(settings, key).is_null() && stated.contains(key)) settings[key] = stated[key];
    }
}

void addModelOptFile(Json& config, const Json& file) {
    const Json& stated = noteAt(file, "quantization").is_object() ? noteAt(file, "quantization") : file;
    // With no algorithm for the weights, only a cache is quantised, and they are as the config says.
    if (noteAt(stated, "quant_algo").is_null()) return;
    Json& settings = settingsWithMethod(config, "modelopt");
    if (isModelOpt(settings))
        addMissingKeys(settings, stated, {"quant_algo", "exclude_modules", "group_size", "quantized_layers"});
}

/// Either tool has written either file, and the first versions of AutoAWQ had names of their own.
void addPackersFile(Json& config, Json file) {
    const bool isEarlyAwq = file.contains("w_bit");
    if (!isEarlyAwq && !file.contains("bits")) return;
    if (isEarlyAwq) {
        file["bits"] = Json(noteAt(file, "w_bit"));
        if (file.contains("q_group_size")) file["group_size"] = Json(noteAt(file, "q_group_size"));
    }
    std::string method = notedText(file, "quant_method");
    if (method.empty()) method = isEarlyAwq || file.contains("zero_point") ? "awq" : "gptq";
    Json& settings = settingsWithMethod(config, method);
    if (notedText(settings, "quant_method") != method) return;
    addMissingKeys(settings, file,
                   {"bits", "group_size", "dynamic", "lm_head", "is_marlin_format", "pack_dtype", "rotation",
                    "adapter", "zero_point", "modules_to_not_convert"});
    if (!settings.contains("format") && !settings.contains("checkpoint_format"))
        addMissingKeys(settings, file, {"format", "checkpoint_format", "version"});
}

}  // namespace

void addQuantiserFiles(Json& config, const std::function<Json(const std::string& name)>& read) {
    if (!config.is_object()) return;
    addModelOptFile(config, read(modelOptFile));
    for (const char* name : {"quantize_config.json", "quant_config.json"}) {
        const Json& settings = noteAt(config, "quantization_config");
        const std::string method = notedText(settings, "quant_method");
        if (settings.is_null() || method == "gptq" || method == "awq") addPackersFile(config, read(name));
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
