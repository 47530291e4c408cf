#include "core/engine/open_model.h"

#include <algorithm>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/dispatch/checkpoint_weights.h"
#include "core/dispatch/tensor_files.h"
#include "core/engine/adapter.h"
#include "core/engine/model_files.h"
#include "core/engine/side_files.h"
#include "core/graph/export_command.h"
#include "core/interpreter/exported_model.h"
#include "core/models/common_keys.h"
#include "core/nn/dtypes.h"
#include "core/nn/outline_of.h"
#include "core/plan/inferred/inferred_model.h"
#include "core/plan/layout.h"

namespace layerlane {
namespace {

/// The user's choice, then the config's, then that of the largest tensor.
at::ScalarType chooseDType(const std::string& chosen, const JsonView& config, const TensorIndex& tensors) {
    if (const auto dtype = chosen.empty() ? configuredDType(config) : DType::named(chosen))
        return toScalarType(*dtype);
    const TensorLocation* largest = nullptr;
    for (const auto& [name, tensor] : tensors) {
        if (tensor.dtype.isComputeType() && (largest == nullptr || tensor.bytes > largest->bytes))
            largest = &tensor;
    }
    return largest != nullptr ? toScalarType(largest->dtype) : at::kFloat;
}

/// As in transformers, a checkpoint with differing copies of a tied tensor is not tied. This is the one case
/// in which opening reads more than headers.
bool tiesHold(Model& model, const TensorIndex& tensors) {
    const Outline outline = outlineOf(model);
    for (const std::vector<std::string>& group : outline.tiedGroups()) {
        const TensorLocation* first = nullptr;
        for (const std::string& name : group) {
            const auto stored = findStored(tensors, name, model.traits().names.basePrefix);
            if (stored == tensors.end()) continue;
            if (first != nullptr && !haveSameContents(*first, stored->second)) return false;
            first = &stored->second;
        }
    }
    return true;
}

/// The class may be another family's with the same head, or one whose head sentence-transformers drops.
bool namesAnotherClass(const JsonView& config, const Model& model) {
    const Json& classes = config["architectures"].json();
    return classes.is_array() && !classes.empty() && classes.front().is_string() &&
           lowered(classes.front().get<std::string>()) != lowered(model.className());
}

/// Gives the files that it read.
std::set<std::filesystem::path> applySideFiles(const AdaptedFiles& files, const Adapter* adapter,
                                               Json& config, ModelOptions& options) {
    if (config.is_null()) return {};
    SideFiles side;
    side.addQuantisation(files.base(), config);
    if (files.adapter() != nullptr) options.embedding = side.readEmbedding(*files.adapter());
    // An adapter may put a head on an embedding model.
    const bool addsHead =
        adapter != nullptr && adapter->baseChanges().className.find("For") != std::string::npos;
    if (!options.embedding && !addsHead) options.embedding = side.readEmbedding(files.base());
    return side.paths();
}

/// Why the model cannot run, with a word on any code of its own.
std::string describeRefusal(const std::string& obstacle, const JsonView& config) {
    return std::string(trimmed(concat("The model can be inspected, planned and exported, but not run. ",
                                      obstacle, " ", noteOnOwnCode(config))));
}

void warnOfOwnCode(const JsonView& config, const Model& model) {
    if (const std::string note = noteOnOwnCode(config); !note.empty())
        warn(concat(note, " The built-in ", model.className(),
                    " runs, as it does in transformers without trust_remote_code."));
}

bool canHoldRunnableWeights(const std::string& name) {
    return !lowered(name).ends_with(".gguf") && !name.ends_with(model_file::pipelineIndex);
}

}  // namespace

OpenModel::OpenModel(ModelReference reference, const Progress& progress, Download download)
    : reference_(std::move(reference)) {
    const AdaptedFiles adapted(reference_, progress);
    ModelFiles& files = adapted.base();
    const ModelFolder& folder = files.folder();
    config_ = folder.config();
    configName_ = utf8(folder.configFile());
    tokenizerFolder_ = adapted.withTokenizer().folder().folder();
    if (adapted.adapter() != nullptr) {
        if (adapted.bringsTokenizer()) adapted.withTokenizer().fetchTokenizer();
        adapter_ = std::make_shared<const Adapter>(adapted, download != Download::Nothing);
        adapter_->baseChanges().applyTo(config_);
    }
    files_ = applySideFiles(adapted, adapter_.get(), config_, options_);
    // Built once before fetching, so that a config which cannot run costs no download.
    const std::string obstacle = folder.choseGraph() ? "" : build();
    const std::string graph = !module_ || namesAnotherClass(config(), *module_) ? folder.findGraph() : "";
    if (graph.empty()) {
        openCheckpoint(files, download, obstacle);
    } else if (adapter_) {
        throw InputError(concat("The adapter in ", adapted.summary().location,
                                " cannot be applied to the exported graph ", graph,
                                ". Merge it with peft and export that, or leave it out (--adapter none)."));
    } else {
        openGraph(files, graph);
    }
    noteAdapter(adapted);
    summary_.origin = files.origin();
    if (summary_.format.empty()) summary_.origin.file.clear();
    files_.insert({folder.configFile(), folder_ / model_file::generationConfig,
                   tokenizerFolder_ / model_file::tokenizer});
    for (const char* name : vocabularyFileNames) files_.insert(tokenizerFolder_ / name);
    for (const char* name : tokenizerSettingsFileNames) files_.insert(tokenizerFolder_ / name);
    if (module_ && weights_) renewDispatcher();
}

void OpenModel::noteAdapter(const AdaptedFiles& files) {
    summary_.adapter = files.summary();
    if (!adapter_) return;
    adapter_->describeIn(summary_);
    files_.insert(adapter_->files().begin(), adapter_->files().end());
    if (module_ && !isRemote_) noteFilesOf(adapter_->tensors());
}

void OpenModel::openCheckpoint(ModelFiles& files, Download download, std::string obstacle) {
    std::optional<Checkpoint> checkpoint = readCheckpoint(files, download, obstacle);
    if (checkpoint && checkpoint->format == Checkpoint::Format::Gguf) {
        obstacle = "Layerlane does not compute with GGUF's types. Export the plan, and run it in llama.cpp.";
    } else if (checkpoint && checkpoint->format == Checkpoint::Format::Pipeline) {
        obstacle = "It is a diffusers pipeline, and none of those is built in.";
    } else if (checkpoint && module_) {
        obstacle = bind(*checkpoint);
    }

    folder_ = files.folder().folder();
    if (checkpoint && !obstacle.empty()) {
        module_.reset();
        summary_ = inferModel(*checkpoint, options_.embedding ? withoutGeneratingHead(config_) : config_,
                              reference_.dtype);
        summary_.whyItCannotRun = describeRefusal(obstacle, config());
        // A graph would have neither the adapter nor the pooling.
        const bool graphWouldDiffer = adapter_ != nullptr || options_.embedding.has_value();
        if (checkpoint->format == Checkpoint::Format::Safetensors ||
            checkpoint->format == Checkpoint::Format::Torch)
            summary_.exportCommand = graphWouldDiffer ? "" : exportCommandFor(reference_, folder_, config_);
    } else {
        summariseBuiltIn();
        warnOfOwnCode(config(), *module_);
        fetchCompanions(files);
    }
    if (summary_.randomWeights) tokenizer();  // The demo's files are deleted on return.
    if (!checkpoint) return;

    summary_.format = checkpoint->formatName();
    isRemote_ = checkpoint->isRemote() || (adapter_ && adapter_->isRemote());
    files_.merge(checkpoint->indexes);
    if (isRemote_) {
        options_.stored.reset();
        weights_.reset();
        return;
    }
    noteFilesOf(checkpoint->tensors);
    stored_ = std::make_shared<const TensorIndex>(std::move(checkpoint->tensors));
}

void OpenModel::fetchCompanions(ModelFiles& files) {
    stopTokens_ = files.fetchStopTokens();
    if (hasContext(summary_.task)) files.fetchTokenizer();
    if (takesFiles(summary_.task)) files.fetchPreprocessor();
}

void OpenModel::noteFilesOf(const TensorIndex& tensors) {
    tensors_.reserve(tensors_.size() + tensors.size());
    for (const auto& [name, tensor] : tensors) {
        if (tensors_.empty() || tensor.file != tensors_.back().file) files_.insert(tensor.file->path());
        tensors_.push_back(tensor);
    }
}

void OpenModel::renewDispatcher() {
    dispatcher_ = std::make_unique<Dispatcher>(
        *module_,
        DispatchOptions{.checkpoint = fusion_ ? fusion_->weights() : weights_, .offloadBuffers = true});
}

std::string OpenModel::build() {
    module_.reset();
    if (config_.is_null()) return concat(configName_, " is missing, so the architecture is unknown.");
    const TensorIndex none;
    options_.dtype = chooseDType(reference_.dtype, config(), options_.stored ? *options_.stored : none);
    try {
        module_ = buildTwin();
        return "";
    } catch (const NotBuiltIn& error) {
        return error.what();
    }
}

std::optional<Checkpoint> OpenModel::readCheckpoint(ModelFiles& files, Download download,
                                                    const std::string& obstacle) {
    std::string whyNone;
    try {
        const ModelFolder::Weights weights = files.findWeights();
        whyNone = weights.whyNone;
        if (!weights.name.empty()) {
            const bool canRun = module_ && canHoldRunnableWeights(weights.name);
            Checkpoint checkpoint =
                files.readCheckpoint(weights.name, download == Download::Everything ||
                                                       (download == Download::WhatCanRun && canRun));
            if (module_)
                checkpoint.tensors = withoutHolder(std::move(checkpoint.tensors), outlineOf(*module_),
                                                   module_->traits().names.basePrefix);
            if (!weights.isGuess || !canRun ||
                holdsAnyOf(checkpoint.tensors, outlineOf(*module_), module_->traits().names.basePrefix))
                return checkpoint;
            whyNone = concat(utf8(files.folder().folder()), " has no ", model_file::weights, ", and ",
                             weights.name, " holds something else. Add the model's weights.");
        }
    } catch (const NetworkError& error) {
        if (!module_ || download != Download::Nothing) throw;
        warn(concat("Going on with the config alone. ", whyNone = error.what()));
    }
    if (config_.is_null() || (files.isOffline() && download != Download::Nothing)) throw InputError(whyNone);
    // A quantised form that cannot run may still have known sizes.
    options_.onlyForSizes = !module_;
    if (!module_ && !build().empty())
        throw InputError(concat(obstacle, " Any other model opens from its weights, but ", whyNone));
    summary_.whyItCannotRun =
        "The model can be inspected and planned but not run. " + (options_.onlyForSizes ? obstacle : whyNone);
    return std::nullopt;
}

std::string OpenModel::bind(Checkpoint& checkpoint) {
    const std::string source = utf8(checkpoint.file);
    const bool isPartial = checkpoint.format == Checkpoint::Format::OffloadFolder;
    const bool isOtherClass = namesAnotherClass(config(), *module_);
    if (!checkpoint.tensors.empty() &&
        !holdsAnyOf(checkpoint.tensors, outlineOf(*module_), module_->traits().names.basePrefix))
        return concat(source, " holds none of the tensors that ", configName_, " calls for.");
    TensorIndex tensors = module_->traits().names.atRunTime(checkpoint.tensors);
    if (adapter_) tensors = adapter_->laidOver(std::move(tensors), *module_);
    options_.stored = std::make_shared<const TensorIndex>(std::move(tensors));
    options_.allowTies = tiesHold(*module_, *options_.stored);
    if (std::string obstacle = build(); !module_) return obstacle;
    try {
        weights_ = std::make_shared<CheckpointWeights>(outlineOf(*module_), *options_.stored, source,
                                                       module_->traits().names.basePrefix);
    } catch (const InputError& error) {
        if (!isPartial && !isOtherClass) throw;
        return isPartial ? error.what()
                         : concat(configName_, " names another class than ", module_->className(),
                                  ", which is built in.");
    }
    return "";
}

void OpenModel::summariseBuiltIn() {
    const ModelTraits& traits = module_->traits();
    summary_.modelType = traits.modelType;
    summary_.task = traits.task;
    summary_.whyItCannotFuse = whyItCannotFuse(*module_);
    summary_.dtype = toDType(options_.dtype).name;
    summary_.vocabulary = traits.vocabulary;
    summary_.positionLimit = traits.positionLimit;
    summary_.randomWeights = reference_.kind == ModelReference::Kind::Demo;
    summary_.quantisation = module_->materials().quantisation.name();
    summary_.outline = outlineOf(
        *module_, [this](const std::string& name) { return weights_ ? weights_->bytesOnDisk(name) : 0; });
}

Model& OpenModel::module() const {
    if (!module_) throw InputError(summary_.describeObstacle());
    return *module_;
}

std::unique_ptr<Model> OpenModel::buildTwin() const {
    if (program_)
        return buildExportedModel(program_,
                                  [](const TensorLocation& constant) { return readTensor(constant); });
    std::unique_ptr<Model> model = buildModel(config(), options_);
    if (adapter_) adapter_->attachTo(*model);
    return model;
}

std::shared_ptr<const TensorLocation> OpenModel::locate(const std::string& name) const {
    if (weights_) return weights_->locate(name);
    if (!stored_) return nullptr;
    const auto found = stored_->find(name);
    return found != stored_->end() ? std::shared_ptr<const TensorLocation>(stored_, &found->second) : nullptr;
}

bool OpenModel::ownsFile(const std::filesystem::path& path) const {
    return isSameFileAsAny(path, files_);
}

const Tokenizer& OpenModel::tokenizer() {
    if (!tokenizer_) tokenizer_ = Tokenizer::fromFolder(tokenizerFolder_);
    return *tokenizer_;
}

const Tokenizer* OpenModel::tokenizerIfUsable() {
    const auto isHere = [this](const char* name) { return isFile(tokenizerFolder_ / name); };
    if (!tokenizer_ && !isHere(model_file::tokenizer) && std::ranges::none_of(vocabularyFileNames, isHere))
        return nullptr;
    try {
        return &tokenizer();
    } catch (const InputError& error) {
        warn(concat("The output is shown as token ids, because ", error.what()));
        return nullptr;
    }
}

void OpenModel::requireWeights() const {
    if (awaitsDownload())
        throw InputError("The model was opened without its weights. Open it again to download them.");
    if (!weights_) throw InputError(summary_.describeObstacle());
}

Dispatcher& OpenModel::dispatcher() {
    requireWeights();
    return *dispatcher_;
}

void OpenModel::place(const Plan& plan, const Progress& progress) {
    if (!fusion_) {
        dispatcher().apply(plan, progress);
        return;
    }
    const Layout checked(outline(), plan);
    Plan whole = fusion_->keepingJointsWhole(plan);
    if (whole != plan) warn(Fusion::jointsMoved);
    dispatcher().apply(fusion_->translate(whole), progress);
    fusedPlan_ = std::move(whole);
}

std::optional<Plan> OpenModel::plan() const {
    if (!dispatcher_) return std::nullopt;
    return fusion_ && dispatcher_->plan() ? fusedPlan_ : dispatcher_->plan();
}

void OpenModel::fuse(const std::vector<std::string>& excluded) {
    requireWeights();
    if (program_) throw InputError(summary_.whyItCannotFuse);
    for (const std::string& path : excluded) module_->module(path);
    if (const std::string obstacle = whyItCannotFuse(*module_, excluded); !obstacle.empty())
        throw InputError(obstacle);
    dispatcher_->withdraw();
    fusion_ = std::make_unique<Fusion>(*module_, outline(), weights_, excluded);
    renewDispatcher();
}

void OpenModel::unfuse() {
    if (!fusion_) throw InputError("The model is not fused, so there is nothing to reverse.");
    dispatcher_->withdraw();
    fusion_.reset();
    renewDispatcher();
}

}  // namespace layerlane
