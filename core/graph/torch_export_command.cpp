#include "core/graph/torch_export_command.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/shell.h"
#include "core/base/platform/system.h"
#include "core/base/resources.h"
#include "core/base/strings.h"
#include "core/checkpoint/file_store.h"
#include "core/plan/exchange/transformers_names.h"
#include "core/plan/inferred/config_hints.h"

namespace layerlane {
namespace {

/// So that a shell takes it as one word, and as nothing but text.
std::string asShellWord(const std::string& text) {
    constexpr std::string_view harmless =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=";
    if (!text.empty() && text.find_first_not_of(harmless) == std::string::npos) return text;
    return concat("'", join(split(text, '\''), shell::quoteInQuotes), "'");
}

/// Its bare name if the cache cannot be written to.
std::string placeHelper() {
    constexpr const char* name = "layerlane_export.py";
    const std::filesystem::path path = std::filesystem::absolute(ownCacheFolder() / name);
    try {
        createFolder(path.parent_path());
        if (!isFile(path) || readTextFile(path) != resource(name)) writeTextFile(path, resource(name));
        return utf8(path);
    } catch (const Error&) {
        return name;
    }
}

/// The helper guesses the inputs only of a denoiser of pictures that takes text, a class or nothing.
bool isPlainDenoiser(const Json& config) {
    const std::string name = hintedText(hintAt(config, "_class_name"));
    return (name.starts_with("UNet2D") || name.starts_with("DiT") || name == "Transformer2DModel") &&
           hintAt(config, "sample_size").is_number_integer() &&
           hintAt(config, "addition_embed_type").is_null();
}

/// False where the helper is known to refuse the model.
bool mayExport(const Json& config) {
    const ConfigHints hints(config);
    if (hints.className.empty() || !hints.quantisation.empty() || config.contains("quantization_config"))
        return false;
    if (config.contains("_diffusers_version")) return isPlainDenoiser(config);
    const bool continuesText = hints.generates && !hints.className.ends_with("ForConditionalGeneration");
    // It builds only transformers' own classes.
    if ((continuesText || config.contains("auto_map")) && !isKnownClassOfTransformers(hints.className))
        return false;
    if (!continuesText) return true;
    // Its decoders keep nothing but keys and values.
    const auto isPlain = [](const Json& type) {
        return type == "full_attention" || type == "sliding_attention" || type == "chunked_attention";
    };
    return std::ranges::all_of(hintAt(config, "layer_types"), isPlain) && !hints.isRecurrent() &&
           (hints.layers == 0 || !hints.states.empty()) &&
           std::ranges::none_of(hints.states, [](const LayerHints& layer) { return layer.chosenKeys > 0; });
}

}  // namespace

std::string torchExportPackagesFor(const Json& config) {
    return concat("torch==2.11.0 transformers accelerate",
                  config.contains("_diffusers_version") ? " diffusers" : "");
}

std::string torchExportCommandFor(const ModelReference& model, const std::filesystem::path& folder,
                                  const Json& config) {
    if (!mayExport(config)) return "";
    std::vector<std::string> words{std::string(shell::python), placeHelper()};
    const auto address =
        model.kind == ModelReference::Kind::Hub ? HubAddress::parse(model.location) : std::nullopt;
    if (address) {
        const std::string subfolder = subfolderOf(address->file);
        words.push_back(address->id);
        if (address->revision != "main") words.push_back("--revision=" + address->revision);
        if (!subfolder.empty()) words.push_back("--subfolder=" + subfolder.substr(0, subfolder.size() - 1));
    } else {
        const std::filesystem::path whole = std::filesystem::absolute(folder);
        words.push_back(utf8(whole.has_filename() ? whole : whole.parent_path()));
    }
    if (!model.dtype.empty()) words.push_back("--dtype=" + model.dtype);
    std::ranges::transform(words, words.begin(), &asShellWord);
    return join(words, " ");
}

}  // namespace layerlane
