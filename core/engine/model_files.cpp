#include "core/engine/model_files.h"

#include "core/engine/demo_model.h"

namespace layerlane {

ModelFiles::ModelFiles(const ModelReference& reference, Progress progress)
    : progress_(std::move(progress)), folder_(fetchConfig(reference)) {}

std::filesystem::path ModelFiles::fetchConfig(const ModelReference& reference) {
    if (reference.kind == ModelReference::Kind::Path) return pathFromUtf8(reference.location);
    if (reference.kind == ModelReference::Kind::Hub) {
        return hub_.emplace(reference.location, HubSettings::fromEnvironment(), progress_).fetchConfig();
    }
    const std::filesystem::path& folder = demo_.emplace().path();
    writeDemoConfig(folder);
    return folder;
}

std::filesystem::path ModelFiles::fetchTokenizer() {
    if (hub_) hub_->fetchTokenizer();
    return folder_.folder() / model_file::tokenizer;
}

std::vector<int64_t> ModelFiles::fetchStopTokens() {
    if (hub_) hub_->fetchGenerationConfig();
    return folder_.stopTokens();
}

std::optional<ModelFiles::Checkpoint> ModelFiles::fetchCheckpoint() {
    if (hub_) hub_->fetchWeights();
    if (demo_) writeDemoWeights(demo_->path(), progress_);
    const auto file = folder_.weightsFile();
    if (!file) return std::nullopt;
    return Checkpoint{*file, readCheckpoint(*file)};
}

}  // namespace layerlane
