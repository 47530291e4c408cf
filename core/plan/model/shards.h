#pragma once

#include "core/base/module_path.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// Whether it holds one of several tensors of a checkpoint that transformers joins into its parent's weight.
inline bool isShard(const OutlineModule& module) {
    return lastSegment(module.path).starts_with("shard_");
}

}  // namespace layerlane
