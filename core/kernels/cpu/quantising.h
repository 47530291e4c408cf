#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/encoding.h"

namespace layerlane {

/// Encodes one row as Q8_0, Q6_K, Q5_K, Q4_K, Q5_1, Q5_0 or Q4_0, on the calling thread. `width` must be a
/// whole number of the codec's blocks, and `blocks` needs no alignment. The same weights always give the same
/// bytes. A block decodes to NaNs if it has a NaN, an infinity, or a weight too large for its float16 scale.
void quantiseRow(Codec codec, const float* weights, int64_t width, std::byte* blocks);

}  // namespace layerlane
