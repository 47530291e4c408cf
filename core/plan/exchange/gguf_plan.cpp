#include "core/plan/exchange/gguf_plan.h"

#include <algorithm>
#include <utility>

#include "core/base/module_path.h"
#include "core/checkpoint/gguf/gguf_names.h"

namespace layerlane {
namespace {

/// The outline's modules that one of GGUF's names stands for.
std::vector<std::string> modulesOfGgufName(std::string_view name, const GgufNaming& naming,
                                           const Outline& outline) {
    std::vector<std::string> modules;
    for (const std::string& path : naming.modulesOf(name)) {
        const bool isOfExperts = path.find(anyExpert) != std::string::npos;
        if (!outline.find(pathOfExpert(path, 0))) continue;
        for (int64_t expert = 0; expert == 0 || (isOfExperts && outline.find(pathOfExpert(path, expert)));
             ++expert)
            modules.push_back(pathOfExpert(path, expert));
    }
    return modules;
}

/// Where all of a layer's experts are placed alike, one entry takes the place of three for each.
void gatherExperts(Plan& plan, const Outline& outline) {
    for (const std::vector<ModuleId>& experts : outline.mixtures()) {
        const ModuleId holder = outline[experts.front()].parent;
        std::vector<Placement> placements;
        size_t owners = 0;
        for (const ModuleId id : outline.subtree(holder)) {
            if (outline[id].tensors.empty()) continue;
            ++owners;
            const auto entry = plan.entries().find(outline[id].path);
            if (entry != plan.entries().end()) placements.push_back(entry->second);
        }
        if (owners > 0 &&
            std::cmp_equal(owners, placements.empty() ? 0 : std::ranges::count(placements, placements[0])))
            plan.assign(outline[holder].path, placements.front());
    }
}

}  // namespace

Plan withoutGgufNames(const Plan& plan, const Outline& outline) {
    const GgufNaming* naming = ggufNamingOfClass(outline[rootModule].className);
    if (naming == nullptr || outline.naming() != Naming::RunTime) return plan;
    Plan renamed;
    bool hasRenamed = false;
    for (const auto& [key, placement] : plan.entries()) {
        if (isRopeFactorsName(key)) continue;
        const std::string_view slot = lastSegment(key);
        // A module's tensors stay together, so its weight speaks for the rest.
        const bool isTensor = slot == "weight" || slot == "bias" || slot == "scale" || slot == "input_scale";
        const std::vector<std::string> modules =
            modulesOfGgufName(isTensor ? parentPath(key) : key, *naming, outline);
        if (modules.empty()) renamed.set(key, placement);
        if (isTensor && slot != "weight") continue;
        for (const std::string& path : modules) renamed.set(path, placement);
        hasRenamed = hasRenamed || !modules.empty();
    }
    if (hasRenamed) gatherExperts(renamed, outline);
    return renamed;
}

}  // namespace layerlane
