#pragma once

#include "core/inputs/media/media.h"

// Inputs that need no file, so that a model can run as soon as it is open.
namespace layerlane {

/// Mountains over a lake, under a sun.
Picture samplePicture(PictureSize size);

/// Two seconds: four rising notes.
Sound sampleSound(int64_t rate);

}  // namespace layerlane
