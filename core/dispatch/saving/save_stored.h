#pragma once

#include <set>

#include "core/base/progress.h"
#include "core/checkpoint/folder/companion_files.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/checkpoint/stored_names.h"
#include "core/nn/module.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// A model as its files have it.
struct StoredModel {
    /// All that its checkpoint holds, under the names that they have there.
    const TensorIndex& tensors;
    /// Of a model that is built in, whose tensors are then saved under the names that transformers gives
    /// them, tied ones once.
    const Outline* outline = nullptr;
    StoredNames names;
    Companions companions;
    std::set<std::filesystem::path> files;

    /// A built-in model whose adapter is to be merged.
    struct Adapted {
        Module& module;
        /// What it runs with, under their run-time names.
        const TensorIndex& tensors;
        /// Whether the adapter has made its head differ from the table that the config ties it to.
        bool isUntied = false;
    };
    std::optional<Adapted> merged;
};

/// Saves every tensor, whether or not the model uses it. What the folder holds of an earlier model and would
/// be loaded with this one is set aside.
SavedModel saveStoredModel(StoredModel model, const SaveOptions& options, const Progress& progress);

}  // namespace layerlane
