#pragma once

#include "core/checkpoint/formats/checkpoint.h"
#include "core/plan/inferred/config_hints.h"

namespace layerlane {

/// What a GGUF of any architecture tells, with the caches that llama.cpp gives it. `layers` leaves out the
/// blocks for drafting.
ConfigHints ggufHintsOf(const Checkpoint& gguf);

/// See ModelSummary::draftBlocks.
int64_t draftBlocksOf(const GgufMetadata& metadata);

}  // namespace layerlane
