#pragma once

#include "core/checkpoint/gguf/gguf_keys.h"

namespace layerlane {

/// What transformers' rope_parameters would be, for a GGUF's keys and its tensors of factors. Those are the
/// only tensors that opening reads. Throws NotBuiltIn for a scaling that cannot be run.
Json ggufRope(GgufKeys& keys, const TensorIndex& tensors, int64_t headSize);

}  // namespace layerlane
