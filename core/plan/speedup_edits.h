#pragma once

#include "core/plan/layout.h"
#include "core/plan/model/speedups.h"

// A plan records which speed-ups the planner chose. These change it to follow the user's choices.
namespace layerlane {

/// The plan with `change` applied to each entry.
Plan withEachEntry(const Plan& plan, const std::function<void(Placement&)>& change);

/// The packing that a choice means before the planner has had its say.
Packing usualPackingFor(PackChoice choice);
/// With Auto, what the planner chose stays, unless that was to pack nothing.
Plan withPacking(const Plan& plan, PackChoice choice);
/// With Auto, any stand-ins stay.
Plan withDrafts(const Plan& plan, DraftChoice choice);

/// The plan with each prompt read where the tokens are generated.
Plan withoutPromptsOnGpus(const Plan& plan);

/// The layout as another tool would run it, with nothing packed, no stand-ins, and one device for each
/// module. `outline` is that of the layout, with or without its draft.
Layout withoutSpeedups(const Layout& layout, const Outline& outline);

}  // namespace layerlane
