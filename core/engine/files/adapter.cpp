#include "core/engine/files/adapter.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/checkpoint/adapter/adapter_tensors.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/models/parts/headwise_linear.h"
#include "core/nn/build_scope.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

/// Whether transformers calls it as a plain layer. It keeps experts and routers as bare tensors, and gives
/// OPT's and Whisper's tables of positions other arguments than the rows to look up. Latent attention's
/// expansion is a plain layer there, but not here.
bool isLayerToPeft(const Module& module) {
    return module.path().find(".experts.") == std::string::npos && !module.className().ends_with("Router") &&
           module.name() != "embed_positions" && dynamic_cast<const HeadwiseLinear*>(&module) == nullptr;
}

/// A tensor may be stored with or without the prefix, and must not be there under both names.
void putTensor(TensorIndex& index, const std::string& name, const TensorLocation& tensor,
               const std::string& basePrefix) {
    if (const auto old = findStored(index, name, basePrefix); old != index.end()) index.erase(old);
    index.emplace(name, tensor);
}

/// Gives each of the tied tensors an entry, so that one can be replaced and the others stay.
void spellOutTies(TensorIndex& index, const std::vector<std::string>& group, const std::string& basePrefix) {
    for (const std::string& name : group) {
        const auto stored = findStored(index, name, basePrefix);
        if (stored == index.end()) continue;
        for (const std::string& other : group) {
            if (findStored(index, other, basePrefix) == index.end()) index.emplace(other, stored->second);
        }
        return;
    }
}

/// Leaves what the model calls for.
TensorIndex onlyThoseOf(const Outline& outline, const TensorIndex& index, const std::string& basePrefix) {
    TensorIndex wanted;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            if (const auto stored = findStored(index, tensor.name, basePrefix); stored != index.end())
                wanted.insert(*stored);
        }
    }
    return wanted;
}

}  // namespace

Adapter::Adapter(const AdaptedFiles& files, bool downloads) {
    const std::filesystem::path configFile = files.adapter()->folder().folder() / model_file::adapterConfig;
    const Checkpoint checkpoint = files.adapter()->readCheckpoint(files.findAdapterWeights(), downloads);
    source_ = utf8(checkpoint.file);
    isRemote_ = checkpoint.isRemote();
    files_ = {configFile, checkpoint.file};
    tensors_ = withoutPeftsWrappers(checkpoint.tensors);
    const JsonView config(files.adapterConfig(), utf8(configFile));
    const ModelFolder& base = files.base().folder();
    try {
        AdapterConfig sound(config);
        if (!base.config().is_null())
            baseChanges_ = BaseChanges::between({base.config(), utf8(base.configFile())}, config, tensors_);
        config_ = std::move(sound);
    } catch (const NotBuiltIn& error) {
        obstacle_ = error.what();
    }
}

void Adapter::describeIn(ModelSummary& model) const {
    model.adapter.labels = baseChanges_.labels;
    model.adapter.vocabulary = baseChanges_.vocabulary;
    if (model.outline.naming() == Naming::RunTime) return;
    int64_t bytes = 0;
    for (const auto& [name, tensor] : tensors_) bytes += tensor.bytes;
    model.unknowns.push_back(
        concat("Where the adapter's ", formatBytes(bytes), " go is not known, so they are not counted."));
}

void Adapter::refuseAsMisfit(const std::string& problem) const {
    throw InputError(concat(source_, " ", problem, ". Use the adapter with the model and the ",
                            model_file::adapterConfig, " that it was trained with."));
}

void Adapter::attachTo(Model& model) const {
    if (!config_) throw NotBuiltIn(obstacle_);
    const TensorIndex tensors = model.traits().names.atRunTime(tensors_);
    const BuildScope empty = BuildScope::empty();
    for (Module* module : model.subtree()) {
        if (!module->weights().empty()) attachFactors(*module, tensors);
    }
    const Outline outline = outlineOf(model);
    checkTensors(outline, tensors);
    checkTies(outline, tensors);
}

void Adapter::attachFactors(Module& module, const TensorIndex& tensors) const {
    const std::string path = module.path();
    if (!config_ || !config_->targets(path)) return;
    const std::string start = joinPath(path, "lora_");
    const auto first = tensors.lower_bound(start);
    const bool hasFactors = first != tensors.end() && first->first.starts_with(start);
    auto* layer = isLayerToPeft(module) ? dynamic_cast<Adaptable*>(&module) : nullptr;
    if (layer == nullptr && hasFactors) {
        throw NotBuiltIn(
            concat(source_, " adapts ", inQuotes(path),
                   ". Only LoRA on linear layers and embeddings is built in, and not on experts, "
                   "routers, convolutions or kv_b_proj. Merge the adapter with peft."));
    }
    if (layer != nullptr && (hasFactors || !config_->targetsAllLinears()))
        layer->adapt({config_->rankOf(path), config_->scaleOf(path), config_->hasBias()});
}

void Adapter::checkTensors(const Outline& outline, const TensorIndex& tensors) const {
    if (!config_) return;
    std::map<std::string, const OutlineTensor*> wanted;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) wanted[tensor.name] = &tensor;
    }
    for (const auto& [name, stored] : tensors) {
        const auto tensor = wanted.find(name);
        if (tensor == wanted.end()) {
            // As in peft, the config may leave out a layer that has factors.
            const auto layer = outline.find(std::string(parentPath(parentPath(name))));
            if (isFactorTensor(name) && layer && !config_->targets(outline[*layer].path)) continue;
            refuseAsMisfit(concat("holds ", inQuotes(name), ", for which ", outline[rootModule].className,
                                  " has no place"));
        }
        if (stored.shape != tensor->second->shape)
            refuseAsMisfit(concat("holds ", inQuotes(name), " with shape ", formatShape(stored.shape),
                                  ", where ", formatShape(tensor->second->shape), " is called for"));
    }
    bool changesAnything = false;
    for (const auto& [name, tensor] : wanted) {
        changesAnything = changesAnything || tensors.contains(name);
        if (!tensors.contains(name) &&
            (isFactorTensor(name) || config_->replaces(std::string(parentPath(name)))))
            refuseAsMisfit(concat("lacks ", inQuotes(name), ", which its config calls for"));
    }
    if (!changesAnything) refuseAsMisfit("has nothing for the modules that its config targets");
}

void Adapter::checkTies(const Outline& outline, const TensorIndex& tensors) const {
    for (const std::vector<std::string>& group : outline.tiedGroups()) {
        for (const std::string& name : group) {
            const OutlineModule& module = outline[outline.find(std::string(parentPath(name))).value_or(0)];
            const bool isCopied = config_ && tensors.contains(name) && config_->replaces(module.path);
            const bool hasFactors = module.demands.takesRows && !module.children.empty();
            if (config_ && config_->followsTies() && (isCopied || hasFactors))
                throw NotBuiltIn(concat(source_, " changes ", inQuotes(module.path),
                                        " with 'ensure_weight_tying', which is not built in. Merge the "
                                        "adapter with peft."));
            // Only a head can be untied from a table, and not an encoder's table from a decoder's.
            if (isCopied && module.demands.gathersRows && group.size() > 2)
                throw NotBuiltIn(concat(source_, " has ", inQuotes(module.path),
                                        " in 'modules_to_save', but other tables share it, and untying "
                                        "those is not built in."));
        }
    }
}

TensorIndex Adapter::laidOver(TensorIndex base, Model& model) const {
    const Outline outline = outlineOf(model);
    const std::string& prefix = model.traits().names.basePrefix;
    const TensorIndex own = onlyThoseOf(outline, model.traits().names.atRunTime(tensors_), "");
    const auto isOwn = [&](const std::string& name) { return own.contains(name); };
    const auto& groups = outline.tiedGroups();
    if (std::ranges::any_of(groups, [&](const auto& group) { return std::ranges::any_of(group, isOwn); })) {
        for (const std::vector<std::string>& group : groups) spellOutTies(base, group, prefix);
    }
    // peft copies a module of modules_to_save, but loads anything else in place, and so into its ties too.
    for (const std::vector<std::string>& group : groups) {
        const auto loaded = std::ranges::find_if(group, [&](const std::string& name) {
            return isOwn(name) && config_ && !config_->replaces(std::string(parentPath(name)));
        });
        const auto replaced = loaded == group.end() ? base.cend() : findStored(base, *loaded, prefix);
        if (replaced == base.end()) continue;
        const TensorLocation old = replaced->second;
        for (const std::string& name : group) {
            if (!isOwn(name) && haveSameContents(old, findStored(base, name, prefix)->second))
                putTensor(base, name, own.at(*loaded), prefix);
        }
    }
    for (const auto& [name, tensor] : own) putTensor(base, name, tensor, prefix);
    // The head that the base has for another task is no sign of a wrong config.
    return baseChanges_.className.empty() ? std::move(base) : onlyThoseOf(outline, base, prefix);
}

}  // namespace layerlane
