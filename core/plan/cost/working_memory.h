#pragma once

#include <cstdint>
#include <map>

#include "core/plan/cost/staging.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// The most that each device holds at one moment in activations, logits and weights borrowed for a call.
/// Found by walking through the calls of the prompt and of the last token, as the modules' demands describe
/// them.
std::map<Lane, int64_t> workingMemory(const Layout& layout, const Staging& staging, const RunShape& shape);

/// A product that stops far beyond any machine, low enough that sums over all modules cannot overflow.
int64_t boundedProduct(int64_t a, int64_t b, int64_t c = 1);

}  // namespace layerlane
