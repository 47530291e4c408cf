#pragma once

#include "core/checkpoint/gguf/gguf_keys.h"

namespace layerlane {

/// What a GGUF computes in, unless the user chooses or all its matrices are float32.
constexpr const char* ggufComputeType = "bfloat16";

/// The config.json of the model that a GGUF holds, from its keys and its tensors under their own names.
/// Throws InputError, naming the key, if one is faulty or asks for something that is not built in.
Json ggufConfig(GgufKeys& keys, const TensorIndex& tensors);

}  // namespace layerlane
