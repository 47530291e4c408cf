#pragma once

#include <filesystem>

#include "core/inputs/media/media.h"

namespace layerlane {

/// A PNG, JPEG or BMP file in red, green and blue, as transformers' load_image gives it: transparency is
/// dropped, and a photograph is turned upright.
Picture readPicture(const std::filesystem::path& path);

}  // namespace layerlane
