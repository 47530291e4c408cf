#include "core/graph/torch_export_command.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/shell.h"
#include "core/base/platform/system.h"
#include "core/base/resources.h"
#include "core/base/strings.h"
#include "core/checkpoint/file_store.h"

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

}  // namespace

std::string torchExportCommandFor(const ModelReference& model, const std::filesystem::path& folder,
                                  const Json& config) {
    const bool namesClass = config.contains("architectures") || config.contains("_diffusers_version");
    if (!namesClass || config.contains("quantization_config")) return "";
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
