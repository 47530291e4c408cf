#pragma once

#include "core/inputs/media/media.h"

namespace layerlane {

/// Numbered as in Pillow, and so in preprocessor_config.json.
enum class ResizeFilter : uint8_t { Nearest, Lanczos, Bilinear, Bicubic, Box, Hamming };

/// With antialiasing, and rounded as Pillow rounds.
Picture resized(const Picture& picture, PictureSize size, ResizeFilter filter);
/// Where the picture is smaller than `size`, it gets a black border.
Picture centreOf(const Picture& picture, PictureSize size);
/// `orientation` is EXIF's, from 1 to 8.
Picture turnedUpright(Picture picture, int orientation);

}  // namespace layerlane
