#include "core/engine/files/gguf_choices.h"

#include <algorithm>
#include <tuple>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/checkpoint/hub/http.h"
#include "core/engine/files/model_files.h"

namespace layerlane {
namespace {

std::vector<std::string> choicesAmong(const ModelReference& model, FileStore& files) {
    std::vector<std::string> choices = checkpointsAmong(files.list(""));
    std::erase_if(choices, [](const std::string& name) { return !isGgufName(name); });
    std::ranges::sort(choices, {}, [](const std::string& name) {
        return std::tuple(lowered(name).find("q4_k_m") == std::string::npos,
                          lowered(name).find("q4") == std::string::npos, name);
    });
    std::optional<HubAddress> address =
        model.kind == ModelReference::Kind::Hub ? HubAddress::parse(model.location) : std::nullopt;
    for (std::string& choice : choices) {
        if (address) address->file = choice;
        choice = address ? address->text() : utf8(files.pathOf(choice));
    }
    return choices;
}

}  // namespace

std::vector<std::string> ggufChoicesOf(const ModelReference& model, const Progress& progress) {
    try {
        return choicesAmong(model, ModelFiles(model, progress).folder().files());
    } catch (const NetworkError& error) {
        warn(concat("The repository's other files are not known. ", error.what()));
        return {};
    }
}

std::string suggestedGgufOf(const ModelReference& model, const Progress& progress) {
    if (model.kind != ModelReference::Kind::Hub) return "";
    try {
        const ModelFiles files(model, progress);
        if (!files.folder().findWeights().name.empty()) return "";
        const std::vector<std::string> choices = choicesAmong(model, files.folder().files());
        return choices.size() > 1 ? choices.front() : "";
    } catch (const Error&) {
        progress.throwIfStopped();
        return "";
    }
}

}  // namespace layerlane
