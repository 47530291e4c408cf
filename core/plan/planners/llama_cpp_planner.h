#pragma once

#include "core/plan/planners/plan_request.h"

namespace layerlane {

/// The placement that suits llama.cpp, by its own use of memory. Whatever is not on a card computes on the
/// CPU, so the cards give up first what a token reads least of: experts, then dense MLPs, and only then
/// attention with its cache. Tables stay in RAM, as llama.cpp keeps them. What `earlier` pins stays put.
Layout placeForLlamaCpp(const Layout& earlier, const Machine& machine, const PlanRequest& request);

}  // namespace layerlane
