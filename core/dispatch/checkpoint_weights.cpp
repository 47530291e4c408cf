#include "core/dispatch/checkpoint_weights.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/dispatch/tensor_files.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

/// Constants that older versions of transformers saved.
bool isStaleBuffer(const std::string& name) {
    const std::string dotted = "." + name;
    return std::ranges::any_of(
        std::array{".attn.bias", ".attn.masked_bias", ".rotary_emb.inv_freq", ".position_ids"},
        [&](const char* ending) { return dotted.ends_with(ending); });
}

bool isWideFloat(const DType& dtype) {
    return dtype.isComputeType() || dtype.name == "float64";
}

void checkStored(const OutlineTensor& wanted, const DType& dtype, const TensorIndex::value_type& entry) {
    const auto& [name, stored] = entry;
    if (stored.shape != wanted.shape) {
        throw InputError(concat(utf8(stored.file->path()), " holds ", inQuotes(name), " with shape ",
                                formatShape(stored.shape), ", but the model's configuration calls for ",
                                formatShape(wanted.shape),
                                ". Use the config.json that came with these weights."));
    }
    if (stored.dtype != dtype && !(isWideFloat(stored.dtype) && isWideFloat(dtype))) {
        throw InputError(concat(utf8(stored.file->path()), " holds ", inQuotes(name), " as ",
                                stored.dtype.name, ", which cannot stand for ", dtype.name,
                                ". Use an unquantised checkpoint."));
    }
}

void warnOfUnused(const TensorIndex& index, const std::set<std::string>& used, const std::string& source) {
    std::vector<std::string> unused;
    for (const auto& [name, location] : index) {
        if (!used.contains(name) && !isStaleBuffer(name)) unused.push_back(name);
    }
    if (unused.empty()) return;
    warn(concat(source, " holds ", inQuotes(unused.front()),
                unused.size() > 1 ? concat(" and ", unused.size() - 1, " more tensors") : "",
                ", which the model does not use. Check that its config.json belongs to these weights."));
}

}  // namespace

TensorIndex::const_iterator findStored(const TensorIndex& index, const std::string& name,
                                       const std::string& basePrefix) {
    const auto exact = index.find(name);
    if (exact != index.end() || basePrefix.empty()) return exact;
    return index.find(name.starts_with(basePrefix + ".") ? name.substr(basePrefix.size() + 1)
                                                         : joinPath(basePrefix, name));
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
            if (stored == storages.end()) {
                throw InputError(
                    concat(source, " lacks ", inQuotes(tensor.name), ", which the model needs. ",
                           "Use the complete checkpoint, with the config.json that came with it."));
            }
            const DType dtype = DType::named(tensor.dtype).value_or(DType());
            checkStored(tensor, dtype, *stored->second);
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
