#include "core/engine/open_model.h"

#include <algorithm>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/dispatch/checkpoint_weights.h"
#include "core/engine/model_files.h"
#include "core/nn/dtypes.h"
#include "core/nn/outline_of.h"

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
bool tiesHold(CausalLm& model, const TensorIndex& tensors) {
    for (const std::vector<std::string>& group : outlineOf(model).tiedGroups()) {
        const TensorLocation* first = nullptr;
        for (const std::string& name : group) {
            const auto stored = findStored(tensors, name, model.basePrefix());
            if (stored == tensors.end()) continue;
            if (first != nullptr && !haveSameContents(*first, stored->second)) return false;
            first = &stored->second;
        }
    }
    return true;
}

}  // namespace

OpenModel::OpenModel(ModelReference reference, const Progress& progress) : reference_(std::move(reference)) {
    ModelFiles files(reference_, progress);
    config_ = files.folder().config();
    configName_ = utf8(files.folder().configFile());
    options_.dtype = chooseDType(reference_.dtype, JsonView(config_, configName_), {});
    // Built once before fetching, so that a config which cannot run costs no download.
    module_ = buildTwin();

    const auto checkpoint = files.fetchCheckpoint();
    const TensorIndex none;
    const TensorIndex& tensors = checkpoint ? checkpoint->tensors : none;
    const JsonView config(config_, configName_);
    const ModelOptions guessed = options_;
    options_ = {chooseDType(reference_.dtype, config, tensors),
                tensors.empty() || tiesHold(*module_, tensors)};
    if (options_.dtype != guessed.dtype || !options_.allowTies) module_ = buildTwin();

    const bool isDemo = reference_.kind == ModelReference::Kind::Demo;
    summary_ = {config["model_type"].text(),
                std::string(toDType(options_.dtype).name),
                module_->config().vocabulary,
                module_->config().positionLimit,
                isDemo,
                "",
                outlineOf(*module_)};
    if (checkpoint) {
        weights_ = std::make_shared<CheckpointWeights>(outline(), tensors, utf8(checkpoint->file),
                                                       module_->basePrefix());
        summary_.outline =
            outlineOf(*module_, [this](const std::string& name) { return weights_->bytesOnDisk(name); });
        dispatcher_ = std::make_unique<Dispatcher>(*module_, DispatchOptions{.checkpoint = weights_});
    } else {
        summary_.whyItCannotRun = concat(utf8(files.folder().folder()), " has no ", model_file::weights,
                                         " or ", model_file::weightsIndex,
                                         ", so the model can be inspected and planned but not run. Add its "
                                         "weights in safetensors format.");
    }
    stopTokens_ = files.fetchStopTokens();
    tokenizerFile_ = files.fetchTokenizer();
    files_ = {files.folder().configFile(), files.folder().folder() / model_file::generationConfig,
              tokenizerFile_};
    if (checkpoint) files_.insert(checkpoint->file);
    for (const auto& [name, tensor] : tensors) files_.insert(tensors_.emplace_back(tensor).file->path());
    if (isDemo) tokenizer();  // Its files are deleted on return.
}

std::unique_ptr<CausalLm> OpenModel::buildTwin() const {
    return buildModel(JsonView(config_, configName_), options_);
}

bool OpenModel::ownsFile(const std::filesystem::path& path) const {
    std::error_code absent;
    return std::ranges::any_of(
        files_, [&](const auto& file) { return std::filesystem::equivalent(file, path, absent); });
}

const Tokenizer& OpenModel::tokenizer() {
    if (!tokenizer_) tokenizer_ = Tokenizer::fromFile(tokenizerFile_);
    return *tokenizer_;
}

const Tokenizer* OpenModel::tokenizerIfUsable() {
    if (!tokenizer_ && !isFile(tokenizerFile_)) return nullptr;
    try {
        return &tokenizer();
    } catch (const InputError& error) {
        warn(concat("The output is shown as token ids, because ", error.what()));
        return nullptr;
    }
}

void OpenModel::requireWeights() const {
    if (!weights_) throw InputError(summary_.whyItCannotRun);
}

Dispatcher& OpenModel::dispatcher() {
    requireWeights();
    return *dispatcher_;
}

}  // namespace layerlane
