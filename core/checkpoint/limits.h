#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/units.h"

/// Bounds on what a checkpoint may describe: above any real model, and low enough that refusing one takes
/// little time and memory, and that sums of sizes cannot overflow. docs/checkpoints.md lists them.
namespace layerlane::checkpoint_limit {

/// Of a safetensors or GGUF header, an index, a pickle, or an archive's directory.
constexpr int64_t headerBytes = 100'000'000;
constexpr int64_t configBytes = 16 * mebibyte;
constexpr int64_t tensors = 400'000;
constexpr int64_t modules = 600'000;
constexpr int64_t shards = 99'999;
constexpr size_t nameBytes = 1024;
/// Of the parts of a name, and of a pickle's containers.
constexpr int nesting = 64;
constexpr size_t dimensions = 32;
/// Also bounds each dimension.
constexpr int64_t tensorBytes = int64_t{1} << 40;
/// The values that a pickle's program may hold.
constexpr int64_t pickleValues = 10'000'000;

}  // namespace layerlane::checkpoint_limit
