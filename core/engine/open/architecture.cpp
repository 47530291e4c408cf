#include "core/engine/open/architecture.h"

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/dispatch/sources/quantised_matrices.h"
#include "core/models/common_keys.h"
#include "core/models/families.h"
#include "core/models/fuse.h"
#include "core/models/matrix_encodings.h"
#include "core/nn/dtypes.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

/// The user's choice, then the config's, then that of the largest tensor. What a quantiser leaves alone is
/// published in 16 bits, as gpt-oss is, whose config names no type.
at::ScalarType chooseDType(const std::string& chosen, const JsonView& config, const TensorIndex& tensors) {
    if (const auto dtype = chosen.empty() ? configuredDType(config) : DType::named(chosen))
        return toScalarType(*dtype);
    const TensorLocation* largest = nullptr;
    for (const auto& [name, tensor] : tensors) {
        if (tensor.dtype.isComputeType() && (largest == nullptr || tensor.bytes > largest->bytes))
            largest = &tensor;
    }
    if (largest != nullptr) return toScalarType(largest->dtype);
    return config["quantization_config"] ? at::kBFloat16 : at::kFloat;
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

}  // namespace

Architecture::Architecture(ModelConfig config, const ModelSource& source, Matrices matrices)
    : config_(std::move(config)),
      chosenDType_(source.reference().dtype),
      hasRandomWeights_(source.reference().kind == ModelReference::Kind::Demo),
      adapter_(source.adapter()) {
    options_.hasGgufLayout = matrices == Matrices::Gguf;
    if (!options_.hasGgufLayout) options_.embedding = source.embedding();
    tryToBuild();
}

void Architecture::tryToBuild() {
    module_.reset();
    obstacle_.clear();
    if (config_.json.is_null()) {
        obstacle_ = concat(config_.name, " is missing, so the architecture is unknown.");
        return;
    }
    const TensorIndex none;
    options_.dtype = chooseDType(chosenDType_, config_.view(), options_.stored ? *options_.stored : none);
    try {
        module_ = buildModules();
    } catch (const NotBuiltIn& error) {
        obstacle_ = error.what();
    }
}

std::unique_ptr<Model> Architecture::buildModules() const {
    std::unique_ptr<Model> model = buildModel(config_.view(), options_);
    if (adapter_) adapter_->attachTo(*model);
    return model;
}

bool Architecture::standsInForAnotherClass() const {
    const JsonView config = config_.view();
    const Json& classes = config["architectures"].json();
    return classes.is_array() && !classes.empty() && classes.front().is_string() &&
           lowered(classes.front().get<std::string>()) != lowered(module_->className());
}

void Architecture::rebuildFor(const TensorIndex& checkpoint) {
    TensorIndex tensors = module_->traits().names.atRunTime(checkpoint);
    try {
        if (const QuantisationConfig& quantisation = module_->materials().quantisation;
            !quantisation.name.empty())
            tensors = withMatricesGathered(std::move(tensors), *module_, quantisation,
                                           module_->traits().names.basePrefix);
    } catch (const NotBuiltIn& error) {
        obstacle_ = error.what();
        module_.reset();
        return;
    }
    if (adapter_) tensors = adapter_->laidOver(std::move(tensors), *module_);
    options_.stored = std::make_shared<const TensorIndex>(std::move(tensors));
    options_.allowTies = tiesHold(*module_, *options_.stored);
    tryToBuild();
}

void Architecture::rebuildForSizes() {
    options_.onlyForSizes = true;
    tryToBuild();
}

void Architecture::moveInto(ModelContents& contents) {
    const ModelTraits& traits = module_->traits();
    ModelSummary& summary = contents.summary;
    summary.modelType = traits.modelType;
    summary.task = traits.task;
    summary.whyItCannotFuse = whyItCannotFuse(*module_);
    summary.dtype = toDType(options_.dtype).name;
    summary.vocabulary = traits.vocabulary;
    summary.positionLimit = traits.positionLimit;
    summary.randomWeights = hasRandomWeights_;
    summary.quantisation = quantisationOf(*module_);
    summary.outline = outlineOf(*module_, [&contents](const std::string& name) {
        return contents.weights && contents.weights->contains(name) ? contents.weights->bytesOnDisk(name) : 0;
    });
    if (const std::string note = noteOnOwnCode(config_.view()); !note.empty())
        warn(concat(note, " The built-in ", module_->className(),
                    " runs, as it does in transformers without trust_remote_code."));
    contents.module = std::move(module_);
    contents.isBuiltIn = true;
}

}  // namespace layerlane
