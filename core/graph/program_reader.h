#pragma once

#include "core/base/json_view.h"
#include "core/graph/graph.h"

namespace layerlane {

/// From an ExportedProgram of schema 8. Weights are left without their locations.
Graph readProgram(const JsonView& program, const std::string& source);

/// The archive numbers types in its own way.
DType readScalarType(const JsonView& number);

}  // namespace layerlane
