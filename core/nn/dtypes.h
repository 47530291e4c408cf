#pragma once

#include <c10/core/ScalarType.h>

#include "core/base/dtype.h"

namespace layerlane {

/// Converts our name for an element type to LibTorch's. Throws InputError if LibTorch cannot hold that type.
c10::ScalarType toScalarType(const DType& dtype);
/// Converts LibTorch's element type to ours. Throws InputError if checkpoints cannot store that type.
DType toDType(c10::ScalarType type);

}  // namespace layerlane
