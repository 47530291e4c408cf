#pragma once

#include <filesystem>

#include "core/engine/batches/run_inputs.h"

namespace layerlane {

/// Reads one batch from a safetensors file, whose tensors have the names that transformers or the graph gives
/// them.
RunInputs inputsFromFile(OpenModel& model, const std::filesystem::path& path, int64_t newTokens);

}  // namespace layerlane
