#include "core/engine/files/model_files.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/engine/files/demo_model.h"
#include "core/inputs/text/tokenizer_files.h"

namespace layerlane {

ModelFiles::ModelFiles(const ModelReference& reference, Progress progress, HubCommit commit)
    : reference_{reference.kind, reference.location},
      progress_(std::move(progress)),
      folder_(fetchConfig(reference, commit)) {}

ModelFolder ModelFiles::fetchConfig(const ModelReference& reference, HubCommit commit) {
    if (reference.kind == ModelReference::Kind::Path) return ModelFolder(pathFromUtf8(reference.location));
    if (reference.kind == ModelReference::Kind::Demo) {
        writeDemoConfig(demo_.emplace().path());
        return {std::make_shared<LocalFiles>(demo_->path(), InputFile::Watch::Nothing), ""};
    }
    const auto address = HubAddress::parse(reference.location);
    if (!address)
        throw InputError(
            concat(inQuotes(reference.location), " is not a Hub id. Write it like openai-community/gpt2."));
    hub_ = std::make_shared<HubRepository>(*address, HubSettings::fromEnvironment(), progress_);
    if (commit == HubCommit::Newest) hub_->refresh();
    ModelFolder folder(hub_, address->file);
    // Asking for one file pins the commit that all others come from.
    if (!hub_->isKnown())
        hub_->has(
            address->file.empty() || address->file.ends_with('/') ? model_file::pipelineIndex : address->file,
            false);
    if (hub_->isKnown()) return folder;
    if (hub_->isOffline())
        throw InputError(
            concat(inQuotes(reference.location), " is not a folder here. ", hub_->adviceOnAbsence("")));
    throw InputError(concat(inQuotes(reference.location),
                            " is not a folder here, and the Hub has no model under that id (HTTP 404). ",
                            "Check the spelling."));
}

ModelReference ModelFiles::onDisk() const {
    if (!hub_) return reference_;
    const std::string file = HubAddress::parse(reference_.location).value_or(HubAddress()).file;
    const bool isChosen = !file.empty() && !file.ends_with('/') && !checkpointName_.empty();
    return {ModelReference::Kind::Path,
            utf8(isChosen ? folder_.files().folder() / pathFromUtf8(checkpointName_) : folder_.folder())};
}

void ModelFiles::fetchTokenizer() {
    if (!fetchIfPossible(model_file::tokenizer)) {
        for (const char* name : vocabularyFileNames) fetchIfPossible(name);
    }
    for (const char* name : tokenizerSettingsFileNames) fetchIfPossible(name);
}

void ModelFiles::fetchPreprocessor() {
    if (!fetchIfPossible("preprocessor_config.json")) fetchIfPossible("processor_config.json");
}

bool ModelFiles::fetchIfPossible(const std::string& name) {
    if (hub_) hub_->fetchIfPossible(folder_.nameOf(name));
    return isFile(folder_.folder() / name);
}

std::vector<int64_t> ModelFiles::fetchStopTokens() {
    fetchIfPossible(model_file::generationConfig);
    return folder_.stopTokens();
}

const ModelFolder& ModelFiles::fetchingFolder() {
    if (hub_) hub_->downloadWeights();
    return folder_;
}

std::shared_ptr<const InputFile> ModelFiles::fetchGraph(const std::string& name) {
    if (hub_) hub_->fetchIfPossible(name);
    return LocalFiles(folder_.files().folder()).require(name);
}

ModelFolder::Weights ModelFiles::findWeights() {
    if (demo_) writeDemoWeights(demo_->path(), progress_);
    return folder_.findWeights();
}

std::string ModelFiles::findProjector(bool asksTheHub) const {
    const std::string subfolder = subfolderOf(checkpointName_);
    const std::vector<std::string> names =
        asksTheHub ? folder_.files().list(subfolder) : LocalFiles(folder_.files().folder()).list(subfolder);
    const auto found = std::ranges::find_if(names, &isProjectorName);
    return found == names.end() || isProjectorName(checkpointName_) ? "" : *found;
}

Checkpoint ModelFiles::readCheckpoint(const std::string& name, bool downloads) {
    if (hub_ && downloads) hub_->downloadWeights();
    checkpointName_ = name;
    return Checkpoint::read(folder_.files(), name, progress_);
}

}  // namespace layerlane
