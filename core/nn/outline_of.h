#pragma once

#include "core/nn/module.h"
#include "core/plan/outline.h"

namespace layerlane {

/// A module's id in the outline is its index in `root.subtree()`. Paths start from `root`.
Outline outlineOf(Module& root);

/// `path`, which lies within `root`, as seen from `root`.
std::string pathFrom(const Module& root, const std::string& path);

}  // namespace layerlane
