#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// Lists the tensors of a safetensors file, reading only its header. Throws InputError if that is invalid or
/// does not match the file's length.
TensorIndex readSafetensors(const std::shared_ptr<const InputFile>& file);
TensorIndex readSafetensors(const std::filesystem::path& path);

/// Writes the tensors in order, as one file that appears whole or not at all.
void writeSafetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);
/// The same, with `purpose` in the metadata, under "layerlane".
void writeSafetensorsFor(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors,
                         std::string_view purpose);
/// Whether the file begins as writeSafetensorsFor() begins one with that purpose.
bool isSafetensorsFor(const InputFile& file, std::string_view purpose);

}  // namespace layerlane
