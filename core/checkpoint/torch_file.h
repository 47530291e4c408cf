#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "core/checkpoint/tensor_index.h"

// What torch.save() writes.
namespace layerlane {

struct FileRange;
struct PickledTensor;

/// Refuses a view that reaches outside its storage.
TensorLocation locateInStorage(const PickledTensor& tensor, const FileRange& storage);

/// The zip archive of PyTorch 1.6 and later.
TensorIndex readTorchArchive(const std::shared_ptr<const InputFile>& file);
/// The series of pickles that came before it.
TensorIndex readLegacyTorchFile(const std::shared_ptr<const InputFile>& file);

/// An archive that torch.load() reads as a dict, even with weights_only.
void writeTorchArchive(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);

}  // namespace layerlane
