#pragma once

#include <optional>

#include "core/dispatch/streaming/disk_rows.h"

// Reading a matrix into memory in another form than it has on the disk, a slice at a time. `prefetcher` may
// be null, as for DiskRows.
namespace layerlane {

/// `matrix` must be in bfloat16. Nothing if it has too many unusual weights to be packed.
std::optional<WeightRows> readPacked(const DiskRows& matrix, Prefetcher* prefetcher, c10::Device device);

/// `encoding` must be one of GGUF's types that there is a quantiser for.
WeightRows readReduced(const DiskRows& matrix, const Encoding& encoding, Prefetcher* prefetcher,
                       c10::Device device);

}  // namespace layerlane
