#pragma once

#include <ATen/core/Tensor.h>

#include "core/models/model.h"
#include "core/profile/run_result.h"
#include "core/text/tokenizer.h"

namespace layerlane {

/// Gives a sample of a model that answers in one pass its likeliest labels, or tokens for each mask, and puts
/// them into words. `logits` are [positions, choices], with one position for each of its tokens unless it is
/// classified. The tokenizer may be null.
void readAnswers(RunResult::Sample& sample, const at::Tensor& logits, const ModelTraits& model,
                 const Tokenizer* tokenizer);

}  // namespace layerlane
