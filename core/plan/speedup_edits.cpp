#include "core/plan/speedup_edits.h"

namespace layerlane {

Plan withEachEntry(const Plan& plan, const std::function<void(Placement&)>& change) {
    Plan changed;
    for (auto [path, placement] : plan.entries()) {
        change(placement);
        changed.set(path, placement);
    }
    return changed;
}

Packing usualPackingFor(PackChoice choice) {
    if (choice == PackChoice::Auto) return Packing::OnCpu;
    return choice == PackChoice::Off ? Packing::Nowhere : Packing::Everywhere;
}

Plan withPacking(const Plan& plan, PackChoice choice) {
    return withEachEntry(plan, [choice](Placement& placement) {
        const bool wasForced =
            placement.packing == Packing::Nowhere || placement.packing == Packing::Everywhere;
        if (choice != PackChoice::Auto || wasForced) placement.packing = usualPackingFor(choice);
    });
}

Plan withDrafts(const Plan& plan, DraftChoice choice) {
    if (choice == DraftChoice::Auto) return plan;
    return withEachEntry(
        plan, [choice](Placement& placement) { placement.hasStandIn = choice == DraftChoice::Self; });
}

Plan withoutPromptsOnGpus(const Plan& plan) {
    return withEachEntry(plan,
                         [](Placement& placement) { placement = placement.withPromptsOn(Lane::cpu()); });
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
