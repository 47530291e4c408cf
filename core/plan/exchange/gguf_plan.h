#pragma once

#include "core/plan/model/outline.h"
#include "core/plan/plan.h"

namespace layerlane {

/// The plan with each of GGUF's names, such as "blk.3.attn_q", replaced by the modules that it stands for in
/// a built-in model. Device maps may have such names, and so have the projects that were saved before GGUFs
/// could run. Every other entry stays as it is.
Plan withoutGgufNames(const Plan& plan, const Outline& outline);

}  // namespace layerlane
