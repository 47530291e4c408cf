#include "core/plan/alignment.h"

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

bool mustReturnOutput(const Layout& layout, ModuleId id) {
    if (id == rootModule) return true;
    const Outline& outline = layout.outline();
    ModuleId caller = outline[id].parent;
    while (caller != rootModule && outline[caller].role == ModuleRole::List) caller = outline[caller].parent;
    return outline[caller].role == ModuleRole::Plain &&
           (layout[id].runsOn != layout[caller].runsOn || outline[id].role == ModuleRole::Pipeline);
}

void noteFormOfWeights(Alignment& alignment, const OutlineModule& module, const Placement& placement) {
    if (alignment.coversSubmodules) alignment.precision = placement.precision;
    if (module.tensors.empty() || alignment.coversSubmodules) return;
    const StoredForm form(module, module.tensors.front(), placement);
    alignment.precision = form.precision;
    if (form.isPacked()) alignment.packing = Packing::Everywhere;
    if (promptLaneOf(module, placement) != placement.runsOn) alignment.promptOn = placement.promptOn;
    alignment.hasStandIn = standInBytes(module, placement) > 0;
}

}  // namespace

std::string Alignment::describe() const {
    std::string text = concat("moves inputs to ", runsOn.label());
    if (offloads()) {
        text += concat("; fetches weights from ", weights.value_or(runsOn).label(),
                       " for each call, then drops them");
    } else if (weights) {
        text += "; keeps its weights there";
    }
    if (precision != Precision::Model) text += concat("; stores its matrix as ", nameOf(precision));
    if (packing != Packing::Nowhere) text += "; keeps its matrix packed";
    if (promptOn.isGpu()) text += concat("; streams its matrix to ", promptOn.label(), " for a prompt");
    if (hasStandIn) text += "; keeps a stand-in for drafts";
    if (coversSubmodules) text += "; covers submodules";
    if (returnsOutput) text += "; returns the output to its input's device";
    return text;
}

std::vector<std::optional<Alignment>> alignmentsFor(const Layout& layout,
                                                    const std::set<std::string>& preloadClasses) {
    const Outline& outline = layout.outline();
    std::vector<std::optional<Alignment>> alignments(outline.size());
    for (ModuleId id = 0; id < outline.size();) {
        const OutlineModule& module = outline[id];
        if (module.isDormant) {
            // The hook only knows where the weights lie, so that they can be saved.
            if (!module.tensors.empty()) alignments[id] = Alignment{Lane::cpu(), Lane::disk()};
            ++id;
            continue;
        }
        const bool preloads = preloadClasses.contains(module.className);
        if (preloads && !layout.isUniform(id)) {
            throw InputError(concat("The plan splits ", describePath(module.path), ", but a ",
                                    module.className,
                                    " uses its children's weights itself. Place it whole."));
        }
        Alignment alignment{layout[id].runsOn, std::nullopt, preloads, mustReturnOutput(layout, id)};
        if (preloads ? module.holdsTensors : !module.tensors.empty()) alignment.weights = layout[id].lane;
        noteFormOfWeights(alignment, module, layout[id]);

        const bool takesInputs = module.holdsTensors && module.role != ModuleRole::List;
        if (takesInputs || alignment.weights || module.scratchBytes > 0 || id == rootModule ||
            alignment.runsOn != layout[module.parent].runsOn) {
            alignments[id] = alignment;
        }
        id = preloads ? module.end : id + 1;
    }
    return alignments;
}

}  // namespace layerlane
