#include "core/nn/outline_of.h"

#include <unordered_map>

#include "core/base/encoding_layout.h"
#include "core/base/module_path.h"
#include "core/base/platform/system.h"
#include "core/nn/dtypes.h"

namespace layerlane {

std::string pathFrom(const Module& root, const std::string& path) {
    const size_t prefix = root.path().size();
    return prefix == 0 ? path : path.substr(std::min(prefix + 1, path.size()));
}

Outline outlineOf(Module& root, const std::function<int64_t(const std::string&)>& fileBytes) {
    std::vector<OutlineModule> modules;
    std::unordered_map<const Weight*, std::string> storages;
    const std::vector<Module*> all = root.subtree();
    modules.reserve(all.size());
    const std::jthread ahead = faultInAhead(modules.data(), all.size() * sizeof(OutlineModule));
    for (const Module* module : all) {
        OutlineModule& entry = modules.emplace_back();
        entry.path = pathFrom(root, module->path());
        entry.className = module->className();
        entry.role = module->role();
        entry.demands = module->demands();
        for (const Weight* weight : module->weights()) {
            const at::Tensor& tensor = weight->peek();
            const Encoding& encoding = weight->encoding();
            const int64_t bytes = encoding ? EncodingLayout(encoding, tensor.size(0), tensor.size(1)).bytes()
                                           : static_cast<int64_t>(tensor.nbytes());
            if (weight->kind() == Weight::Kind::TransientBuffer) {
                entry.scratchBytes += bytes;
                continue;
            }
            const std::string name = joinPath(entry.path, weight->name());
            entry.tensors.push_back(
                {name, tensor.sizes().vec(), std::string(toDType(tensor.scalar_type()).name), bytes,
                 weight->isTied() ? storages.try_emplace(&weight->firstTied(), name).first->second : name,
                 weight->kind() == Weight::Kind::Parameter, fileBytes && !encoding ? fileBytes(name) : 0,
                 encoding});
        }
    }
    return Outline(std::move(modules));
}

}  // namespace layerlane
