#pragma once

#include "core/models/families/llama_like.h"

namespace layerlane {

/// Sets what all of Gemma's generations share: the biases, the activation, the scaled embedding and the cap
/// on the logits.
void useGemmasParts(LlamaLike& gemma, const std::string& embeddingClass, double usualLogitCap);

}  // namespace layerlane
