#include "core/plan/layout.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/base/error.h"
#include "core/base/module_path.h"

namespace layerlane {
namespace {

void checkEntries(const Outline& outline, const Plan& plan, const std::string& source) {
    for (const auto& [path, placement] : plan.entries()) {
        if (!outline.find(path) && !isWithin(path, draftPath)) {
            throw InputError(concat(source, " names ", inQuotes(path),
                                    ", which is not a module of this model. ", "Did you mean ",
                                    inQuotes(outline.nearestPath(path)), "?"));
        }
        if (placement.runsOn.isDisk() || (placement.lane.isGpu() && placement.isStreamed())) {
            throw InputError(concat(source, " keeps ", describePath(path), " on ", placement.lane.label(),
                                    " but runs it on ", placement.runsOn.label(),
                                    ". A GPU's modules run on that ",
                                    "GPU, and others on the CPU or a GPU."));
        }
        if (placement.runsOn.host() != placement.host() ||
            placement.promptOn.host() != (placement.promptOn.isCpu() ? Host() : placement.host())) {
            throw InputError(
                concat(source, " keeps ", describePath(path), " on ", placement.host().label(),
                       " but runs it on another computer. Weights are used where they are kept."));
        }
        if (!placement.promptOn.isCpu() && (placement.promptOn.isDisk() || !placement.runsOn.isCpu())) {
            throw InputError(concat(
                source, " sends the prompts of ", describePath(path), " to ", placement.promptOn.label(),
                ". Only a module that runs on the CPU can send them elsewhere, and only to a GPU."));
        }
    }
}

void rewriteSubtree(Plan& plan, const Layout& layout, ModuleId id,
                    const std::function<Placement(Placement)>& change) {
    const Outline& outline = layout.outline();
    const Placement first = change(layout[id]);
    const bool alike = std::ranges::all_of(outline.subtree(id), [&](ModuleId part) {
        return !outline[part].needsPlace() || change(layout[part]) == first;
    });
    if (alike || !outline[id].tensors.empty()) plan.assign(outline[id].path, first);
    if (alike) return;
    for (const ModuleId child : outline[id].children) {
        if (outline[child].holdsTensors && !outline[child].isDormant)
            rewriteSubtree(plan, layout, child, change);
    }
}

Plan rewritten(Plan plan, const Layout& layout, const std::vector<ModuleId>& modules,
               const std::function<Placement(Placement)>& change) {
    for (const ModuleId id : modules) {
        if (!layout.outline()[id].isDormant) rewriteSubtree(plan, layout, id, change);
    }
    return plan;
}

/// The block that the module is or lies in; nothing if it is outside the list of blocks.
std::optional<ModuleId> blockAround(const Outline& outline, ModuleId id) {
    const ModuleId list = outline.blockList();
    if (list == rootModule || id <= list || id >= outline[list].end) return std::nullopt;
    return *std::prev(std::ranges::upper_bound(outline[list].children, id));
}

/// The parts of `modules` that may go to a lane of `host`.
std::vector<ModuleId> movableTo(Host host, const Layout& layout, const std::vector<ModuleId>& modules) {
    if (host.isHere() && !layout.usesOtherHosts()) return modules;
    const Outline& outline = layout.outline();
    const std::vector<ModuleId>& blocks = outline[outline.blockList()].children;
    std::vector<ModuleId> movable;
    if (!whyOnOneHost(outline).empty()) return movable;
    for (const ModuleId id : modules) {
        const std::optional<ModuleId> block = blockAround(outline, id);
        if (block ? *block == id || layout[id].host() == host : host.isHere()) {
            movable.push_back(id);
        } else if (id <= outline.blockList() && outline[id].end > outline.blockList()) {
            movable.insert(movable.end(), blocks.begin(), blocks.end());
        }
    }
    return movable;
}

constexpr const char* onlyWholeBlocks =
    "Another computer takes whole blocks only. The embedding, the head and a draft stay on this one.";

}  // namespace

std::string whyOnOneHost(const Outline& outline) {
    const OutlineModule& list = outline[outline.blockList()];
    if (!outline[rootModule].demands.takesChunks || outline.blockList() == rootModule ||
        outline[rootModule].isInferred ||
        !std::ranges::binary_search(outline.layers(), list.children.front()))
        return "Only a built-in model that continues text can be spread over several computers.";
    if (outline[list.parent].demands.linksBlocks)
        return "This model's blocks share more than the hidden state, so they must be on one computer.";
    return "";
}

Layout::Layout(const Outline& outline, const Plan& plan, const std::string& source)
    : outline_(&outline), source_(source), placements_(outline.size()) {
    checkEntries(outline, plan, source);
    std::vector<const Placement*> nearest(outline.size());
    for (ModuleId id = 0; id < outline.size(); ++id) {
        const OutlineModule& module = outline[id];
        const auto own = plan.entries().find(module.path);
        const Placement* placement = nearest[id] =
            own != plan.entries().end() ? &own->second : nearest[module.parent];
        if (!module.needsPlace() || (placement == nullptr && id >= outline.sizeWithoutDraft())) continue;
        if (placement == nullptr) {
            throw InputError(concat(source, " leaves ", inQuotes(module.tensors.front().name),
                                    " without a place. Add an entry for ", inQuotes(module.path), "."));
        }
        placements_[id] = *placement;
    }
    placeModulesWithoutTensors(plan);
    if (usesOtherHosts_) requireWholeBlocks();
}

void Layout::requireWholeBlocks() const {
    const Outline& outline = *outline_;
    if (const std::string obstacle = whyOnOneHost(outline); !obstacle.empty())
        throw InputError(concat(source_, " uses another computer. ", obstacle));
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (!outline[id].needsPlace()) continue;
        const std::optional<ModuleId> block = blockAround(outline, id);
        if (placements_[id].host() == (block ? placements_[*block].host() : Host())) continue;
        throw InputError(concat(source_, " puts ", describePath(outline[id].path), " on ",
                                placements_[id].host().label(), block ? ", apart from its block. " : ". ",
                                onlyWholeBlocks));
    }
}

Layout Layout::of(const Outline& outline, std::vector<Placement> placements) {
    Layout layout;
    layout.outline_ = &outline;
    layout.source_ = "The plan";
    layout.placements_ = std::move(placements);
    layout.placeModulesWithoutTensors({});
    return layout;
}

Plan Layout::toPlan() const {
    Plan plan;
    for (const ModuleId id : uniformParts()) {
        if (!(*outline_)[id].isDormant) plan.set((*outline_)[id].path, placements_[id]);
    }
    return plan;
}

void Layout::placeModulesWithoutTensors(const Plan& plan) {
    const Outline& outline = *outline_;
    uniform_.assign(outline.size(), true);
    std::vector<ModuleId> empty;
    for (ModuleId id = outline.size(); id-- > 0;) {
        if (outline[id].isDormant) {
            placements_[id] = Placement::disk();
        } else if (!outline[id].holdsTensors) {
            empty.push_back(id);
        } else {
            if (outline[id].end > id + 1) followChildren(id);
            usesOtherHosts_ = usesOtherHosts_ || !placements_[id].host().isHere();
        }
    }
    std::ranges::reverse(empty);
    for (const ModuleId id : empty) {
        const auto own = plan.entries().find(outline[id].path);
        const Placement& parent = placements_[outline[id].parent];
        placements_[id] =
            own != plan.entries().end() && own->second.host() == parent.host() ? own->second : parent;
    }
}

void Layout::followChildren(ModuleId id) {
    const Outline& outline = *outline_;
    const std::vector<ModuleId>& children = outline[id].children;
    if (outline[id].tensors.empty()) {
        const auto first = std::ranges::find_if(children, [&](ModuleId child) {
            return outline[child].holdsTensors && !outline[child].isDormant;
        });
        placements_[id] = first != children.end() ? placements_[*first] : Placement::disk();
    }
    uniform_[id] = std::ranges::all_of(children, [&](ModuleId child) {
        return (uniform_[child] && placements_[child] == placements_[id]) || !outline[child].holdsTensors;
    });
}

size_t Layout::likeInARow(ModuleId id) const {
    const OutlineModule& module = (*outline_)[id];
    if (module.likeFollowers == 0) return 1;
    const size_t parts = module.end - id;
    const ModuleId end = module.end + parts * static_cast<size_t>(module.likeFollowers);
    ModuleId next = module.end;
    while (next < end && placements_[next] == placements_[next - parts]) ++next;
    return (next - id) / parts;
}

void Layout::forEachKind(ModuleId root, const std::function<void(ModuleId, int64_t)>& visit) const {
    const Outline& outline = *outline_;
    for (ModuleId id = root; id < outline[root].end;) {
        const OutlineModule& module = outline[id];
        const size_t copies = id == root ? 1 : likeInARow(id);
        if (module.isDormant) {
            id = module.end;
        } else if (copies == 1) {
            visit(id++, 1);
        } else {
            for (ModuleId part = id; part < module.end; ++part) visit(part, static_cast<int64_t>(copies));
            id += copies * (module.end - id);
        }
    }
}

std::optional<Lane> Layout::sharedLane(ModuleId id, bool countsDormant) const {
    const Lane lane = placements_[id].lane;
    const bool shared = uniform_[id] || std::ranges::all_of(outline_->subtree(id), [&](ModuleId part) {
                            const OutlineModule& module = (*outline_)[part];
                            return module.tensors.empty() || (module.isDormant && !countsDormant) ||
                                   placements_[part].lane == lane;
                        });
    return shared ? std::optional(lane) : std::nullopt;
}

std::string Layout::laneKeyOf(ModuleId id) const {
    const auto lane = laneInUse(id);
    return lane ? lane->key() : "mixed";
}

std::vector<ModuleId> Layout::uniformParts() const {
    std::vector<ModuleId> parts;
    for (ModuleId id = 0; id < outline_->size();) {
        const OutlineModule& module = (*outline_)[id];
        if (uniform_[id] ? module.holdsTensors : !module.tensors.empty()) parts.push_back(id);
        id = uniform_[id] ? module.end : id + 1;
    }
    return parts;
}

bool Layout::usesGpus() const {
    return std::ranges::any_of(
        placements_, [](const Placement& place) { return place.runsOn.isGpu() || place.promptOn.isGpu(); });
}

std::optional<Layout> Layout::inPrompt(const std::function<bool(ModuleId)>& isSent) const {
    std::optional<Layout> changed;
    for (ModuleId id = 0; id < placements_.size(); ++id) {
        if (placements_[id].promptOn.isCpu() || promptLaneOf((*outline_)[id], placements_[id]).isCpu() ||
            (isSent && !isSent(id)))
            continue;
        if (!changed) changed = *this;
        changed->placements_[id].runsOn = placements_[id].promptOn;
    }
    return changed;
}

Lane promptLaneOf(const OutlineModule& module, const Placement& placement) {
    const ModuleDemands& demands = module.demands;
    const bool canBeSent = placement.promptOn.isGpu() && placement.runsOn.isCpu() && demands.takesRows &&
                           !demands.gathersRows && !demands.makesLogits && !demands.rowsAreInputs &&
                           !demands.recorded;
    return canBeSent ? placement.promptOn : placement.runsOn;
}

void Layout::requireLanes(const Machine& machine) const {
    for (ModuleId id = 0; id < outline_->size(); ++id) {
        const Placement& placement = placements_[id];
        const Lane device = placement.promptOn.isGpu() ? placement.promptOn : placement.runsOn;
        // A split module is passed over for the part that it takes its device from.
        if (machine.find(device) != nullptr || (!uniform_[id] && (*outline_)[id].tensors.empty())) continue;
        const Host host = device.host();
        if (!host.isHere() && !machine.links.contains(host))
            throw InputError(concat(source_, " needs the computer ", inQuotes(host.name()), " for ",
                                    describePath((*outline_)[id].path),
                                    ", which has not been added. Add it (--host ", host.name(),
                                    "), or move its blocks."));
        const int gpus = machine.gpuCount(host);
        throw InputError(concat(source_, " needs ", device.label(), " for ",
                                describePath((*outline_)[id].path), ", but ",
                                host.isHere() ? "this machine" : host.name(), " has ",
                                gpus == 0 ? "no GPU" : "none after " + Lane::gpu(gpus - 1).label(),
                                ". Move it to ", gpus == 0 ? "the CPU" : Lane::gpu(gpus - 1).label(),
                                ", or rehearse the plan on simulated GPUs."));
    }
}

Plan withoutMissingGpus(const Plan& plan, const Machine& machine) {
    const auto present = [&](Lane lane) {
        return machine.find(lane) != nullptr ? lane : Lane::cpu().on(lane.host());
    };
    Plan result;
    for (auto [path, placement] : plan.entries()) {
        if (!machine.links.contains(placement.host())) placement = placement.onHost({});
        result.set(path, placement.at({present(placement.lane), present(placement.runsOn)})
                             .withPromptsOn(present(placement.promptOn)));
    }
    return result;
}

Plan movedToLane(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, Lane lane) {
    return rewritten(plan, layout, movableTo(lane.host(), layout, modules), [&](Placement old) {
        return old.at(Placement::on(lane, old.runsOn)).withPromptsOn(old.promptOn);
    });
}

std::string whyCannotMove(const Layout& layout, const std::vector<ModuleId>& modules, Lane lane) {
    if (modules.empty() || !movableTo(lane.host(), layout, modules).empty()) return "";
    const std::string obstacle = whyOnOneHost(layout.outline());
    return obstacle.empty() ? onlyWholeBlocks : obstacle;
}

Plan runningOn(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, Lane device,
               Lane promptOn) {
    const Lane gpu = promptOn.isGpu() ? promptOn : device;
    return rewritten(plan, layout, modules, [&](Placement old) {
        if (gpu.isGpu() && gpu.host() != old.host()) return old;
        return old.at(Placement::on(old.lane, device)).withPromptsOn(promptOn);
    });
}

Plan storedAs(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules,
              Precision precision, std::optional<Lane> onlyOn) {
    return rewritten(plan, layout, modules, [&](Placement placement) {
        if (placement.lane == onlyOn.value_or(placement.lane)) placement.precision = precision;
        return placement;
    });
}

Plan withCacheInRam(const Plan& plan, const Layout& layout, bool isInRam, std::optional<Lane> gpu) {
    return rewritten(plan, layout, {rootModule}, [&](Placement placement) {
        if (placement.runsOn == gpu.value_or(placement.runsOn)) placement.cache.isInRam = isInRam;
        return placement;
    });
}

Plan withCacheAs(const Plan& plan, const Layout& layout, CachePrecision precision) {
    return rewritten(plan, layout, {rootModule}, [&](Placement placement) {
        placement.cache.precision = precision;
        return placement;
    });
}

Plan withPins(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, bool pinned) {
    return rewritten(plan, layout, modules, [&](Placement placement) {
        placement.pinned = pinned;
        return placement;
    });
}

}  // namespace layerlane
