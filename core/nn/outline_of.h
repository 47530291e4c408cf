#pragma once

#include "core/nn/module.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// Describes the modules under `root` without reading any weight. A module's id in the outline is its index
/// in `root.subtree()`, and its path is relative to `root`. If given, `fileBytes` takes a tensor's name and
/// returns its size in the checkpoint.
Outline outlineOf(Module& root, const std::function<int64_t(const std::string&)>& fileBytes = {});

/// Makes `path` relative to `root`. It must be the full path of `root` or of something below it.
std::string pathFrom(const Module& root, const std::string& path);

}  // namespace layerlane
