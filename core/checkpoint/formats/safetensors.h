#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// Both read the header alone, and check it against the file's length.
TensorIndex readSafetensors(const std::shared_ptr<const InputFile>& file);
TensorIndex readSafetensors(const std::filesystem::path& path);

void writeSafetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);
/// The same, with `purpose` in the metadata, under "layerlane".
void writeSafetensorsFor(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors,
                         std::string_view purpose);
/// Whether the file begins as writeSafetensorsFor() begins one with that purpose.
bool isSafetensorsFor(const InputFile& file, std::string_view purpose);

}  // namespace layerlane
