#pragma once

#include "core/base/progress.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/checkpoint/model_reference.h"
#include "core/engine/files/adapter.h"
#include "core/engine/open/model_contents.h"

namespace layerlane {

/// An open model whose checkpoint is in transformers' layout, and on this machine.
struct TransformersModel {
    const ModelReference& reference;
    /// As its Checkpoint has it.
    const std::string& leftOut;
    const ModelContents& contents;
    /// What its modules were built with, if it has any.
    const ModelOptions& builtWith;
    /// Null if it has none.
    const Adapter* adapter = nullptr;
};

/// Copies its tensors from the checkpoint, with the files that go beside them, and keeps or merges its
/// adapter.
SavedModel saveTransformersModel(const TransformersModel& model, const SaveOptions& options,
                                 const Progress& progress);

}  // namespace layerlane
