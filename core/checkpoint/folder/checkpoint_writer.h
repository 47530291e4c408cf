#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

struct ModelToWrite {
    std::vector<TensorToWrite> tensors;
    /// The config, the tokenizer and the like, by name.
    std::map<std::string, std::string> otherFiles;
    /// Files to copy as they are, by their names within the folder.
    std::map<std::string, std::shared_ptr<const InputFile>> copies;
    /// Whether those are all that belong with the weights, so that an earlier model's must be set aside.
    bool isWholeModel = false;
    /// Whether a path leads to a file that the model is read from.
    std::function<bool(const std::filesystem::path&)> isSource = [](const auto&) { return false; };
};

/// Writes a folder as transformers' save_pretrained does, all at once or not at all. The tensors already have
/// the dtype that is wanted.
SavedModel writeModelFolder(ModelToWrite model, const SaveOptions& options, const Progress& progress);

}  // namespace layerlane
