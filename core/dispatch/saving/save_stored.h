#pragma once

#include <functional>
#include <set>

#include "core/base/progress.h"
#include "core/checkpoint/folder/companion_files.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/checkpoint/stored_names.h"
#include "core/nn/module.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// What saveStoredModel() needs in order to copy a model from its files. What it refers to must outlive that
/// call.
struct StoredModel {
    /// Every tensor of the checkpoint, under its name in the files.
    const TensorIndex& tensors;
    /// The outline of a built-in model, whose tensors are then saved under transformers' names, and tied ones
    /// once. Null for any other model, whose tensors are copied as they are.
    const Outline* outline = nullptr;
    StoredNames names;
    /// The files other than weights that are saved with it, such as its config and tokenizer.
    Companions companions;
    /// The model's own files, which saving must not replace.
    std::set<std::filesystem::path> files;
    /// For a built-in model that is quantised: makes one entry of each matrix's planes.
    std::function<TensorIndex(TensorIndex)> gather;

    /// A built-in model whose adapter is to be merged.
    struct Adapted {
        Module& module;
        /// The tensors that it runs with, the adapter's included, under the module tree's names.
        const TensorIndex& tensors;
        /// Whether the adapter has made the head differ from the embedding that the config ties it to.
        bool isUntied = false;
    };
    /// Set only if the adapter is to be merged into the saved weights.
    std::optional<Adapted> merged;
};

/// Saves every tensor of `model`, used or not, and its companion files. If the folder holds an earlier
/// model's files that would be loaded with this one, they are moved into a subfolder.
SavedModel saveStoredModel(StoredModel model, const SaveOptions& options, const Progress& progress);

}  // namespace layerlane
