#include "core/plan/model/outline.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

std::vector<std::vector<std::string>> findTiedGroups(const std::vector<OutlineModule>& modules) {
    std::map<std::string, std::vector<std::string>> others;
    for (const OutlineModule& module : modules) {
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

/// Whether the two cost the same wherever they are placed.
bool costAlike(const OutlineModule& first, const OutlineModule& second) {
    const auto areAlike = [](const OutlineTensor& a, const OutlineTensor& b) {
        Encoding encoding = a.encoding;
        encoding.scaleOffset = b.encoding.scaleOffset;
        return !a.isTied && !b.isTied && a.bytes == b.bytes && a.fileBytes == b.fileBytes &&
               encoding == b.encoding && a.shape == b.shape && a.dtype == b.dtype;
    };
    return first.role == second.role && first.children.size() == second.children.size() &&
           first.scratchBytes == second.scratchBytes && first.heldByCaller == second.heldByCaller &&
           first.demands == second.demands && std::ranges::equal(first.tensors, second.tensors, areAlike);
}

}  // namespace

Outline::Outline(std::vector<OutlineModule> parts, Naming naming) : naming_(naming) {
    if (parts.empty() || !parts.front().path.empty()) throw Error("An outline must start at its root.");
    contents_->modules = std::move(parts);
    contents_->tiedGroups = findTiedGroups(modules());
    LastOwners owners;
    for (const auto& group : tiedGroups()) owners[group.front()];
    // In one pass, since a large outline is far beyond the processor's caches.
    for (ModuleId id = 0; id < size(); ++id) {
        link(id);
        addTensors(id, owners);
    }
    inheritCalls();
    for (const std::vector<ModuleId>& experts : mixtures()) countLikeExperts(experts);
    collectLayers(rootModule);
    findBlockList();
}

void Outline::findBlockList() {
    const auto first = std::ranges::find_if(modules(), [](const OutlineModule& module) {
        return (module.demands.keepsState() || module.demands.isElsewhere) && !module.isDormant;
    });
    ModuleId id = first != modules().end() ? first->parent : rootModule;
    while (id != rootModule && modules()[id].role != ModuleRole::List) id = modules()[id].parent;
    blockList_ = id;
}

void Outline::link(ModuleId id) {
    std::vector<OutlineModule>& all = contents_->modules;
    OutlineModule& module = all[id];
    module.end = all.size();
    if (id == rootModule) return;
    const std::string_view above = parentPath(module.path);
    for (module.parent = id - 1; all[module.parent].path != above;
         module.parent = all[module.parent].parent) {
        if (module.parent == rootModule)
            throw Error(concat("The outline lists ", inQuotes(module.path), " apart from its parent."));
        all[module.parent].end = id;
    }
    OutlineModule& parent = all[module.parent];
    parent.children.push_back(id);
    const auto& held = parent.demands.heldBytes;
    if (const auto own = held.find(std::string(lastSegment(module.path))); own != held.end())
        module.heldByCaller = own->second;
}

void Outline::addTensors(ModuleId id, LastOwners& owners) {
    std::vector<OutlineModule>& all = contents_->modules;
    for (OutlineTensor& tensor : all[id].tensors) {
        const int64_t elements =
            std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies());
        tensor.width = tensor.shape.size() == 2 && elements > 0 ? tensor.shape[1] : 1;
        tensor.rows = elements / tensor.width;
        const auto owner = owners.find(tensor.storage);
        tensor.isTied = owner != owners.end();
        const auto previous = tensor.isTied ? std::exchange(owner->second, id) : std::nullopt;
        // Ancestors that reach back to the previous owner have counted this storage already.
        for (ModuleId above = id; !previous || above > *previous; above = all[above].parent) {
            all[above].holdsTensors = true;
            all[above].bytes += tensor.bytes;
            if (tensor.isParameter) all[above].parameters += tensor.elements();
            if (above == rootModule) break;
        }
    }
}

void Outline::inheritCalls() {
    auto& mixtures = contents_->mixtures;
    for (ModuleId id = 0; id < size(); ++id) {
        OutlineModule& module = contents_->modules[id];
        const OutlineModule& parent = modules()[module.parent];
        module.calls = module.demands.calls.value_or(id == rootModule ? CallPattern() : parent.calls);
        module.isDormant = id != rootModule && (module.demands.isDormant || parent.isDormant);
        module.isInferred = naming_ == Naming::Stored || naming_ == Naming::Gguf;
        if (module.isDormant) module.calls = {.repeats = false, .share = 0};
        if (module.isDormant && !parent.isDormant && module.holdsTensors)
            contents_->dormantParts.push_back(id);
        module.mixture = id == rootModule ? -1 : parent.mixture;
        module.expert = id == rootModule ? -1 : parent.expert;
        if (id != rootModule && parent.demands.holdsExperts && module.holdsTensors) {
            module.mixture = static_cast<int32_t>(mixtures.size() - 1);
            module.expert = static_cast<int32_t>(mixtures.back().size());
            mixtures.back().push_back(id);
        }
        if (module.demands.holdsExperts) mixtures.emplace_back();
    }
}

void Outline::countLikeExperts(const std::vector<ModuleId>& experts) {
    std::vector<OutlineModule>& all = contents_->modules;
    for (size_t index = experts.size(); index-- > 1;) {
        const ModuleId first = experts[index - 1];
        const ModuleId second = experts[index];
        const size_t parts = second - first;
        if (all[first].end == second && all[second].end == second + parts &&
            std::ranges::equal(std::span(all).subspan(first, parts), std::span(all).subspan(second, parts),
                               &costAlike))
            all[first].likeFollowers = all[second].likeFollowers + 1;
    }
}

void Outline::collectLayers(ModuleId id) {
    const OutlineModule& module = modules()[id];
    if (!module.holdsTensors || module.isDormant) return;
    if (!module.tensors.empty() || module.demands.isDraft ||
        (id != rootModule && modules()[module.parent].role == ModuleRole::List)) {
        layers_.push_back(id);
        return;
    }
    for (const ModuleId child : module.children) collectLayers(child);
}

std::optional<ModuleId> Outline::draft() const {
    const std::vector<ModuleId>& parts = modules().front().children;
    return !parts.empty() && modules()[parts.back()].demands.isDraft ? std::optional(parts.back())
                                                                     : std::nullopt;
}

Outline Outline::withoutDraft() const {
    if (!draft()) return *this;
    std::vector<OutlineModule> own;
    for (const OutlineModule& module : std::span(modules()).first(sizeWithoutDraft()))
        own.push_back(module.unlinked());
    Outline outline(std::move(own), naming_);
    outline.setTokenizerMemory(tokenizerMemory_);
    return outline;
}

std::optional<ModuleId> Outline::find(const std::string& path) const {
    if (path.empty() && size() > 0) return rootModule;
    auto& ids = contents_->ids;
    std::call_once(contents_->indexed, [&] {
        ids.reserve(size());
        for (ModuleId id = 0; id < size(); ++id) ids[modules()[id].path] = id;
    });
    const auto found = ids.find(path);
    return found == ids.end() ? std::nullopt : std::optional(found->second);
}

std::string Outline::nearestPath(const std::string& path) const {
    std::vector<std::string> paths;
    paths.reserve(modules().size());
    for (const OutlineModule& module : modules()) paths.push_back(module.path);
    return nearestName(path, paths);
}

std::vector<ModuleId> Outline::subtree(ModuleId id) const {
    std::vector<ModuleId> ids(modules()[id].end - id);
    std::iota(ids.begin(), ids.end(), id);
    return ids;
}

std::string Outline::shortName(ModuleId id) const {
    if (id == rootModule) return modules()[id].className;
    if (id >= sizeWithoutDraft()) return modules()[id].path;
    ModuleId first = id;
    for (ModuleId above = id; above != rootModule; above = modules()[above].parent) {
        if (modules()[above].role == ModuleRole::List) first = above;
    }
    // A number alone, as in a Sequential, names nothing.
    while (modules()[first].parent != rootModule && parseInteger(lastSegment(modules()[first].path)))
        first = modules()[first].parent;
    const size_t omitted = parentPath(modules()[first].path).size();
    return modules()[id].path.substr(omitted == 0 ? 0 : omitted + 1);
}

}  // namespace layerlane
