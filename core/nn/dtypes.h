#pragma once

#include <c10/core/ScalarType.h>

#include "core/base/dtype.h"

namespace layerlane {

/// Both throw InputError for a type that the other side lacks.
c10::ScalarType toScalarType(const DType& dtype);
DType toDType(c10::ScalarType type);

}  // namespace layerlane
