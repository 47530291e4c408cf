#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// Both read the header alone, and check it against the file's length.
TensorIndex readSafetensors(const std::shared_ptr<const InputFile>& file);
TensorIndex readSafetensors(const std::filesystem::path& path);

void writeSafetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);

}  // namespace layerlane
