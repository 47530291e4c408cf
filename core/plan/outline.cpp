#include "core/plan/outline.h"

#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/base/module_path.h"

namespace layerlane {

Outline::Outline(std::vector<OutlineModule> modules, Naming naming)
    : modules_(std::move(modules)), naming_(naming) {
    if (modules_.empty() || !modules_.front().path.empty()) throw Error("An outline must start at its root.");
    link();
    describeTensors();
    sumSizes();
    collectLayers(rootModule);
}

void Outline::link() {
    ids_.reserve(modules_.size());
    for (ModuleId id = 0; id < modules_.size(); ++id) {
        OutlineModule& module = modules_[id];
        ids_[module.path] = id;
        module.end = id + 1;
        if (id == rootModule) continue;
        const auto parent = find(std::string(parentPath(module.path)));
        if (!parent || modules_[*parent].end != id) {
            throw Error(concat("The outline lists ", inQuotes(module.path), " apart from its parent."));
        }
        module.parent = *parent;
        modules_[*parent].children.push_back(id);
        const auto& held = modules_[*parent].demands.heldBytes;
        if (const auto own = held.find(std::string(lastSegment(module.path))); own != held.end())
            module.heldByCaller = own->second;
        for (ModuleId above = id; above != rootModule;) {
            above = modules_[above].parent;
            modules_[above].end = id + 1;
        }
    }
}

void Outline::describeTensors() {
    std::set<std::string> shared;
    for (const auto& group : tiedGroups()) shared.insert(group.front());
    for (OutlineModule& module : modules_) {
        for (OutlineTensor& tensor : module.tensors) {
            const int64_t elements =
                std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies());
            tensor.isTied = shared.contains(tensor.storage);
            tensor.width = tensor.shape.size() == 2 && elements > 0 ? tensor.shape[1] : 1;
            tensor.rows = elements / tensor.width;
        }
    }
}

void Outline::sumSizes() {
    std::unordered_map<std::string, std::optional<ModuleId>> lastOwner;
    for (ModuleId id = 0; id < modules_.size(); ++id) {
        for (const OutlineTensor& tensor : modules_[id].tensors) {
            const auto previous = tensor.isTied ? std::exchange(lastOwner[tensor.storage], id) : std::nullopt;
            // Ancestors that reach back to the previous owner have counted this storage already.
            for (ModuleId above = id; !previous || above > *previous; above = modules_[above].parent) {
                modules_[above].holdsTensors = true;
                modules_[above].bytes += tensor.bytes;
                if (tensor.isParameter) modules_[above].parameters += tensor.elements();
                if (above == rootModule) break;
            }
        }
    }
}

void Outline::collectLayers(ModuleId id) {
    const OutlineModule& module = modules_[id];
    if (!module.holdsTensors) return;
    if (!module.tensors.empty() || (id != rootModule && modules_[module.parent].role == ModuleRole::List)) {
        layers_.push_back(id);
        return;
    }
    for (const ModuleId child : module.children) collectLayers(child);
}

std::optional<ModuleId> Outline::find(const std::string& path) const {
    const auto found = ids_.find(path);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::string Outline::nearestPath(const std::string& path) const {
    std::vector<std::string> paths;
    paths.reserve(modules_.size());
    for (const OutlineModule& module : modules_) paths.push_back(module.path);
    return nearestName(path, paths);
}

std::vector<ModuleId> Outline::subtree(ModuleId id) const {
    std::vector<ModuleId> ids(modules_[id].end - id);
    std::iota(ids.begin(), ids.end(), id);
    return ids;
}

std::string Outline::shortName(ModuleId id) const {
    if (id == rootModule) return modules_[id].className;
    ModuleId first = id;
    for (ModuleId above = id; above != rootModule; above = modules_[above].parent) {
        if (modules_[above].role == ModuleRole::List) first = above;
    }
    const size_t omitted = parentPath(modules_[first].path).size();
    return modules_[id].path.substr(omitted == 0 ? 0 : omitted + 1);
}

std::vector<std::vector<std::string>> Outline::tiedGroups() const {
    std::map<std::string, std::vector<std::string>> others;
    for (const OutlineModule& module : modules_) {
        for (const OutlineTensor& tensor : module.tensors) {
            if (tensor.storage != tensor.name) others[tensor.storage].push_back(tensor.name);
        }
    }
    std::vector<std::vector<std::string>> groups;
    for (auto& [first, names] : others) {
        names.insert(names.begin(), first);
        groups.push_back(std::move(names));
    }
    return groups;
}

}  // namespace layerlane
