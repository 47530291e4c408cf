#pragma once

#include "core/engine/batches/run_inputs.h"

// Inputs for an exported graph that does not generate. The graph need not be able to run.
namespace layerlane {

/// A batch for each of the workload's files, which hold tensors or are pictures. With no files, one that is
/// made up from the graph's signature.
std::vector<RunInputs> graphInputsOf(const OpenModel& model, const Workload& workload);

/// From a safetensors file, whose tensors have the names of the graph's inputs.
RunInputs graphInputsFromFile(const OpenModel& model, const std::filesystem::path& path);

}  // namespace layerlane
