#pragma once

#include "core/models/attention.h"
#include "core/models/model.h"

// What the models that answer in one pass have in common.
namespace layerlane {

/// For a classifier's head, which sees one position of each sequence.
constexpr CallPattern oncePerSequence{1, false};

/// Whether the config names a class for sequence classification rather than for filling masks.
bool isClassifier(const JsonView& config);
/// Reads id2label into `traits`.
void readLabels(const JsonView& config, ModelTraits& traits);

/// Makes `encoder` run the blocks, on the real tokens alone once `model` is fused.
void runEncoderBlocks(const Model& model, Stack& encoder, PartList& blocks, int64_t width);
Step keepFirstPosition();
/// 0, 1, 2, … for the first argument's tokens.
at::Tensor countPositions(const Arguments& arguments);

}  // namespace layerlane
