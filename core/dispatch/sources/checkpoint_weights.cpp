#include "core/dispatch/sources/checkpoint_weights.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/checkpoint/quantisation/stored_planes.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

/// An 8-bit float with no scale beside it means just what it says.
bool convertsPlainly(const TensorIndex& index, const TensorIndex::value_type& entry) {
    const auto& [name, stored] = entry;
    if (!stored.dtype.name.starts_with("float8")) return stored.dtype.isWideFloat();
    const std::string module = joinPath(parentPath(name), "");
    for (auto other = index.lower_bound(module); other != index.end() && other->first.starts_with(module);
         ++other) {
        if (other->first.find("scale", module.size()) != std::string::npos) return false;
    }
    return true;
}

void checkStored(const OutlineTensor& wanted, const DType& dtype, const TensorIndex& index,
                 const TensorIndex::value_type& entry) {
    const auto& [name, stored] = entry;
    if (stored.shape != wanted.shape) {
        throw InputError(concat(utf8(stored.file->path()), " holds ", inQuotes(name), " with shape ",
                                formatShape(stored.shape), ", but the model's configuration calls for ",
                                formatShape(wanted.shape),
                                ". Use the config.json that came with these weights."));
    }
    if (stored.dtype != dtype &&
        !(dtype.isWideFloat() && (stored.encoding || convertsPlainly(index, entry)))) {
        throw InputError(
            concat(utf8(stored.file->path()), " holds ", inQuotes(name), " as ", stored.dtype.name,
                   ", which cannot stand for ", dtype.name,
                   ". Use the config.json that came with these weights, or an unquantised checkpoint."));
    }
}

void warnOfUnused(const TensorIndex& index, const std::set<std::string>& used, const std::string& source) {
    std::vector<std::string> unused;
    for (const auto& [name, location] : index) {
        if (!used.contains(name) && !isStaleBuffer(name) && !isQuantisersNote(name)) unused.push_back(name);
    }
    if (unused.empty()) return;
    warn(concat(source, " holds ", inQuotes(unused.front()),
                unused.size() > 1 ? concat(" and ", unused.size() - 1, " more tensors") : "",
                ", which the model does not use. Check that its config.json belongs to these weights."));
}

}  // namespace

bool isStaleBuffer(const std::string& name) {
    const std::string dotted = "." + name;
    return std::ranges::any_of(std::array{".attn.bias", ".attn.masked_bias", ".rotary_emb.inv_freq",
                                          ".rotary_emb.original_inv_freq", ".position_ids"},
                               [&](const char* ending) { return dotted.ends_with(ending); });
}

bool holdsAnyOf(const TensorIndex& index, const Outline& outline, const std::string& basePrefix) {
    return std::ranges::any_of(outline.modules(), [&](const OutlineModule& module) {
        return std::ranges::any_of(module.tensors, [&](const OutlineTensor& tensor) {
            return findStored(index, tensor.name, basePrefix) != index.end();
        });
    });
}

TensorIndex withoutHolder(TensorIndex index, const Outline& outline, const std::string& basePrefix) {
    // A tied tensor may have been saved under another name.
    const auto known = std::ranges::find_if(outline.modules(), [](const OutlineModule& module) {
        return !module.tensors.empty() && !module.tensors.front().isTied;
    });
    if (known == outline.modules().end()) return index;
    const std::string& name = known->tensors.front().name;
    if (findStored(index, name, basePrefix) != index.end()) return index;
    std::set<std::string> holders;
    for (const auto& [stored, location] : index) {
        if (stored.ends_with("." + name)) holders.insert(stored.substr(0, stored.size() - name.size()));
    }
    // A trainer may hold a teacher or a running average too.
    if (holders.size() != 1 && !holders.contains("model.")) return index;
    const std::string holder = holders.size() == 1 ? *holders.begin() : "model.";
    TensorIndex renamed;
    for (auto& [stored, location] : index)
        addTensor(renamed, stored.substr(stored.starts_with(holder) ? holder.size() : 0),
                  std::move(location));
    return withoutWrappers(std::move(renamed));
}

CheckpointWeights::CheckpointWeights(const Outline& outline, const TensorIndex& index,
                                     const std::string& source, const std::string& basePrefix) {
    std::map<std::string, TensorIndex::const_iterator> storages;
    std::set<std::string> used;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            const auto stored = findStored(index, tensor.name, basePrefix);
            if (stored == index.end()) continue;
            storages.try_emplace(tensor.storage, stored);
            used.insert(stored->first);
        }
    }
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            const auto stored = storages.find(tensor.storage);
            if (stored == storages.end() && module.isDormant) continue;
            if (stored == storages.end()) {
                throw InputError(
                    concat(source, " lacks ", inQuotes(tensor.name), ", which the model needs. ",
                           "Use the complete checkpoint, with the config.json that came with it."));
            }
            const DType dtype = DType::named(tensor.dtype).value_or(DType());
            checkStored(tensor, dtype, index, *stored->second);
            tensors_.emplace(tensor.name, Binding{stored->second->second, toScalarType(dtype)});
        }
    }
    warnOfUnused(index, used, source);
}

at::Tensor CheckpointWeights::read(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) throw InputError(concat("The checkpoint has no ", inQuotes(name), "."));
    return readTensor(found->second.location, found->second.dtype);
}

}  // namespace layerlane
