#pragma once

#include "core/nn/module.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// A module's id in the outline is its index in `root.subtree()`. Paths start from `root`.
/// `fileBytes` gives a tensor's size in the checkpoint, by name.
Outline outlineOf(Module& root, const std::function<int64_t(const std::string&)>& fileBytes = {});

/// `path`, which lies within `root`, as seen from `root`.
std::string pathFrom(const Module& root, const std::string& path);

}  // namespace layerlane
