#pragma once

#include <map>
#include <set>
#include <string>

#include "core/base/progress.h"
#include "core/checkpoint/save_options.h"
#include "core/checkpoint/tensor_index.h"
#include "core/plan/outline.h"

namespace layerlane {

/// A model as its files have it.
struct StoredModel {
    const TensorIndex& tensors;
    /// Of a model that is built in, whose tensors are then saved under their run-time names, tied ones once.
    const Outline* outline = nullptr;
    std::string basePrefix;
    /// Its config, tokenizer and the like, by name.
    std::map<std::string, std::string> companions;
    std::set<std::filesystem::path> files;
};

SavedModel saveStoredModel(StoredModel model, const SaveOptions& options, const Progress& progress);

}  // namespace layerlane
