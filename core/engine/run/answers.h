#pragma once

#include <ATen/core/Tensor.h>

#include "core/checkpoint/embedding_recipe.h"
#include "core/engine/batches/run_inputs.h"
#include "core/inputs/text/tokenizer.h"
#include "core/report/profile/run_result.h"

namespace layerlane {

/// Gives a sample of a model that answers in one pass its likeliest labels, or tokens for each mask, and puts
/// them into words. `logits` are [positions, choices], with one position for each of its tokens unless it is
/// classified. The tokenizer may be null.
void readAnswers(RunResult::Sample& sample, const at::Tensor& logits, const ModelTraits& model,
                 const Tokenizer* tokenizer);

/// The same for a model without a head, from its last hidden `states`, [positions, width]. `isReal` is false
/// for each position that is padding, or undefined.
void readEmbedding(RunResult::Sample& sample, const at::Tensor& states, const at::Tensor& isReal,
                   const EmbeddingRecipe& recipe);

/// The same for an exported graph: the type, shape and range of each output, and the first row's likeliest
/// labels if the config has one for each of its logits.
void readOutputs(RunResult::Sample& sample, const NamedTensors& outputs, const JsonView& config);

}  // namespace layerlane
