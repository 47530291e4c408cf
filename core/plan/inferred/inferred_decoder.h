#pragma once

#include <vector>

#include "core/plan/inferred/config_hints.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// What the program that runs a model keeps its numbers in.
struct InferredTypes {
    /// The sizes of one number of an activation, and of a cache.
    int64_t itemBytes = 4;
    int64_t cacheItemBytes = 4;
};

/// Finds a decoder's blocks among modules that were made from a checkpoint's names. It gives them their
/// caches and their experts' shares, and marks what text does not pass through. Returns what could not be
/// worked out.
Gaps describeDecoder(std::vector<OutlineModule>& modules, const ConfigHints& hints, Naming naming,
                     const InferredTypes& types);

}  // namespace layerlane
