#pragma once

#include "core/checkpoint/gguf/gguf_keys.h"

namespace layerlane {

/// What transformers' rope_parameters would be, for a GGUF's keys and its tensors of factors. Those are the
/// only tensors that opening reads. Throws NotBuiltIn for a scaling that cannot be run.
Json ggufRope(GgufKeys& keys, const TensorIndex& tensors, int64_t headSize);

/// If `rope` is YaRN and `shared` is not 0, has its gain follow from transformers' mscale and mscale_all_dim.
void weighGgufYarn(GgufKeys& keys, Json& rope, double own, double shared);

/// As ggufRope(), for Gemma 4's, whose tensor of factors stops all but a head's first pairs.
Json proportionalGgufRope(GgufKeys& keys, const TensorIndex& tensors, int64_t headSize);

}  // namespace layerlane
