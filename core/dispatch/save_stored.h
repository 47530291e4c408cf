#pragma once

#include <map>
#include <set>
#include <string>

#include "core/base/progress.h"
#include "core/checkpoint/save_options.h"
#include "core/checkpoint/stored_names.h"
#include "core/plan/outline.h"

namespace layerlane {

/// A model as its files have it.
struct StoredModel {
    const TensorIndex& tensors;
    /// Of a model that is built in, whose tensors are then saved under the names that transformers gives
    /// them, tied ones once.
    const Outline* outline = nullptr;
    StoredNames names;
    /// Its config, tokenizer and the like, by name.
    std::map<std::string, std::string> companions;
    std::set<std::filesystem::path> files;
};

SavedModel saveStoredModel(StoredModel model, const SaveOptions& options, const Progress& progress);

}  // namespace layerlane
