#include "core/report/view/relinking.h"

#include <set>

#include "core/base/module_path.h"
#include "core/base/platform/file.h"
#include "core/checkpoint/weight_names.h"
#include "core/plan/exchange/gguf_plan.h"

namespace layerlane {
namespace {

std::string someOf(const std::set<std::string>& paths) {
    return paths.size() == 1 ? describePath(*paths.begin())
                             : concat(describePath(*paths.begin()), " and ", paths.size() - 1, " more");
}

/// Adds to `gone` the paths that it drops, and to `added` those that it had to place.
Plan adapted(const Plan& plan, const Outline& outline, std::set<std::string>& gone,
             std::set<std::string>& added) {
    Plan kept;
    for (const auto& [path, placement] : plan.entries()) {
        if (outline.find(path)) {
            kept.set(path, placement);
        } else if (!isWithin(path, draftPath)) {
            gone.insert(path);
        }
    }
    bool leavesSomeOut = false;
    for (const OutlineModule& module : outline.modules()) {
        if (!module.needsPlace() || isWithin(module.path, draftPath) || kept.find(module.path) != nullptr)
            continue;
        added.insert(module.path);
        leavesSomeOut = true;
    }
    if (leavesSomeOut) kept.set("", Placement::cpu());
    return kept;
}

}  // namespace

std::string adaptPlans(Project& project, const Outline& outline) {
    std::set<std::string> gone;
    std::set<std::string> added;
    for (NamedPlan& named : project.plans) {
        // Models of one family and depth have the same modules, but not the same figures.
        if (named.result.contains("model_bytes") && named.result["model_bytes"] != outline[rootModule].bytes)
            named.result = nullptr;
        if (named.plan.entries().empty()) continue;
        named.plan = withoutGgufNames(named.plan, outline);
        Plan kept = adapted(named.plan, outline, gone, added);
        if (kept != named.plan) named = {named.name, std::move(kept), {}, named.fused};
    }
    if (gone.empty() && added.empty()) return "";
    return concat("The model is not the one that was planned for.",
                  gone.empty() ? "" : concat(" It no longer has ", someOf(gone), "."),
                  added.empty() ? "" : concat(" What is new went to the CPU: ", someOf(added), "."),
                  " The other placements are kept.");
}

ModelReference relinked(ModelReference model, const ModelReference& found) {
    const std::filesystem::path folder = pathFromUtf8(found.location);
    if (!model.adapter.location.empty() && found.kind == ModelReference::Kind::Path &&
        isFile(folder / model_file::adapterConfig) && !isFile(folder / model_file::config)) {
        model.adapter = {AdapterChoice::Kind::Path, found.location};
        return model;
    }
    return {found.kind, found.location, model.dtype, model.adapter, model.draft};
}

}  // namespace layerlane
