#pragma once

#include <filesystem>

#include "core/base/json.h"
#include "core/base/platform/file.h"

namespace layerlane {

/// Both throw InputError if the file is not JSON, or would take more memory than any real file does.
Json readJsonFile(const InputFile& file, DuplicateKeys duplicates = DuplicateKeys::Refuse);
Json readJsonFile(const std::filesystem::path& path, DuplicateKeys duplicates = DuplicateKeys::Refuse);

}  // namespace layerlane
