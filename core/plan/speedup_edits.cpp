#include "core/plan/speedup_edits.h"

namespace layerlane {

Plan withPacking(const Plan& plan, PackChoice choice) {
    Plan changed;
    for (auto [path, placement] : plan.entries()) {
        Packing& packing = placement.packing;
        if (choice != PackChoice::Auto) {
            packing = choice == PackChoice::Off ? Packing::Nowhere : Packing::Everywhere;
        } else if (packing == Packing::Nowhere || packing == Packing::Everywhere) {
            packing = Packing::OnCpu;
        }
        changed.set(path, placement);
    }
    return changed;
}

Plan withDrafts(const Plan& plan, DraftChoice choice) {
    Plan changed;
    for (auto [path, placement] : plan.entries()) {
        if (choice != DraftChoice::Auto) placement.hasStandIn = choice == DraftChoice::Self;
        changed.set(path, placement);
    }
    return changed;
}

Plan withoutPromptsOnGpus(const Plan& plan) {
    Plan changed;
    for (const auto& [path, placement] : plan.entries())
        changed.set(path, placement.withPromptsOn(Lane::cpu()));
    return changed;
}

Layout withoutSpeedups(const Layout& layout, const Outline& outline) {
    std::vector<Placement> placements = layout.placements();
    placements.resize(outline.size());
    for (Placement& placement : placements) {
        placement.promptOn = Lane::cpu();
        placement.packing = Packing::Nowhere;
        placement.hasStandIn = false;
    }
    return Layout::of(outline, std::move(placements));
}

}  // namespace layerlane
