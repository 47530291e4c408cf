#include "core/plan/model/adapter_summary.h"

#include "core/base/module_path.h"

namespace layerlane {

Json AdapterSummary::toJson() const {
    if (!exists() && base == ModelReference()) return nullptr;
    return {{"location", location},
            {"on_hub", isOnHub},
            {"base", base.toJson()},
            {"beside_weights", isBesideWeights},
            {"labels", labels},
            {"vocabulary", vocabulary},
            {"why_not_for_transformers", whyNotForTransformers},
            {"commit", commit}};
}

AdapterSummary AdapterSummary::fromJson(const JsonView& view) {
    if (!view) return {};
    return {view["location"].text(),
            view["on_hub"].flag(),
            ModelReference::fromJson(view["base"]).withPathsOf(view["base"]),
            view["beside_weights"].flag(),
            view["labels"].integer(),
            view["vocabulary"].integer(),
            view["why_not_for_transformers"].text(),
            view["commit"].text()};
}

bool isAdapterFactor(const Outline& outline, ModuleId id) {
    return outline.naming() == Naming::RunTime && lastSegment(outline[id].path).starts_with("lora_") &&
           outline[outline[id].parent].demands.takesRows;
}

}  // namespace layerlane
