#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/checkpoint/tensor_index.h"

// What torch.save() writes.
namespace layerlane {

struct FileRange;
struct PickledTensor;

/// Refuses a view that reaches outside its storage.
TensorLocation locateInStorage(const PickledTensor& tensor, const FileRange& storage);

struct TorchFile {
    TensorIndex tensors;
    /// The name of the first tensor that cannot be read, such as a sparse one; empty if all can.
    std::string leftOut;
};

/// The zip archive of PyTorch 1.6 and later.
TorchFile readTorchArchive(const std::shared_ptr<const InputFile>& file);
/// The series of pickles that came before it.
TorchFile readLegacyTorchFile(const std::shared_ptr<const InputFile>& file);

/// An archive that torch.load() reads as a dict, even with weights_only.
void writeTorchArchive(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);

}  // namespace layerlane
