#pragma once

#include <string>

#include "core/models/model.h"

namespace layerlane {

/// Gives each matrix the encoding that it has in the options' checkpoint. Without one, it gets the encoding
/// that the model's quantization_config would give it.
void setMatrixEncodings(Model& model, const ModelOptions& options);

/// What the model's quantization_config is called, such as "GPTQ 4-bit". Empty if it has none, or if no
/// matrix is quantised after all.
std::string quantisationOf(Model& model);

}  // namespace layerlane
