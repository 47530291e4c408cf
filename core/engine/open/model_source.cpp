#include "core/engine/open/model_source.h"

#include "core/base/strings.h"
#include "core/engine/files/side_files.h"
#include "core/inputs/tokenizer_source.h"
#include "core/models/common_keys.h"
#include "core/plan/inferred/inferred_model.h"

namespace layerlane {

ModelSource::ModelSource(ModelReference reference, const Progress& progress, Download download)
    : reference_(std::move(reference)),
      download_(download),
      files_(reference_, progress),
      config_{files_.base().folder().config(), utf8(files_.base().folder().configFile())} {
    if (files_.adapter() != nullptr) {
        if (files_.bringsTokenizer()) files_.withTokenizer().fetchTokenizer();
        adapter_ = std::make_shared<const Adapter>(files_, download != Download::Nothing);
        adapter_->baseChanges().applyTo(config_.json);
    }
    if (!config_.json.is_null()) applySideFiles();
}

void ModelSource::applySideFiles() {
    SideFiles side;
    side.addQuantisation(files(), config_.json);
    if (files_.adapter() != nullptr) embedding_ = side.readEmbedding(*files_.adapter());
    // An adapter may put a head on an embedding model.
    const bool addsHead = adapter_ && adapter_->baseChanges().className.find("For") != std::string::npos;
    if (!embedding_ && !addsHead) embedding_ = side.readEmbedding(files());
    sideFiles_ = side.paths();
}

ModelContents ModelSource::startContents() const {
    ModelContents contents;
    contents.config = config_;
    contents.folder = files().folder().folder();
    contents.tokenizerFolder = files_.withTokenizer().folder().folder();
    contents.tokenizer = TokenizerSource::inFolder(contents.tokenizerFolder);
    contents.files = sideFiles_;
    contents.files.insert({files().folder().configFile(), contents.folder / model_file::generationConfig,
                           contents.tokenizerFolder / model_file::tokenizer});
    for (const char* name : vocabularyFileNames) contents.files.insert(contents.tokenizerFolder / name);
    for (const char* name : tokenizerSettingsFileNames)
        contents.files.insert(contents.tokenizerFolder / name);
    return contents;
}

ModelSummary ModelSource::inferSummary(const Checkpoint& checkpoint, const std::string& obstacle) const {
    ModelSummary summary = inferModel(
        checkpoint, embedding_ ? withoutGeneratingHead(config_.json) : config_.json, reference_.dtype);
    summary.whyItCannotRun =
        std::string(trimmed(concat("The model can be inspected, planned and exported, but not run. ",
                                   obstacle, " ", noteOnOwnCode(config_.view()))));
    return summary;
}

bool ModelSource::isRemote(const Checkpoint& checkpoint) const {
    return checkpoint.isRemote() || (adapter_ && adapter_->isRemote());
}

void ModelSource::addCheckpoint(Checkpoint checkpoint, ModelContents& contents) const {
    contents.summary.format = checkpoint.formatName();
    contents.files.merge(checkpoint.indexes);
    if (!isRemote(checkpoint)) contents.setStored(std::move(checkpoint.tensors));
}

void ModelSource::fetchCompanions(ModelContents& contents) const {
    contents.stopTokens = files().fetchStopTokens();
    auto [settings, file] = files().folder().generationSettings();
    contents.generation = ModelConfig{std::move(settings), utf8(file)};
    if (hasContext(contents.summary.task)) files().fetchTokenizer();
    if (takesFiles(contents.summary.task)) files().fetchPreprocessor();
}

void ModelSource::finishContents(ModelContents& contents) const {
    ModelSummary& summary = contents.summary;
    summary.origin = files().origin();
    if (summary.format.empty()) summary.origin.file.clear();
    summary.adapter = files_.summary();
    FilesToShare& shared = contents.toShare = {files().onDisk(), contents.files};
    shared.reference.dtype = reference_.dtype;
    shared.reference.adapter = {AdapterChoice::Kind::None};
    if (!adapter_) return;
    shared.reference.adapter = {AdapterChoice::Kind::Path, utf8(files_.adapter()->folder().folder())};
    shared.ofAdapter = adapter_->files();
    adapter_->describeIn(summary);
    contents.files.insert(adapter_->files().begin(), adapter_->files().end());
    if (contents.readiness == Readiness::Ready || contents.readiness == Readiness::WithoutWeights)
        contents.addTensors(adapter_->tensors());
}

}  // namespace layerlane
