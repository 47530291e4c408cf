#pragma once

#include "core/models/heads.h"
#include "core/models/parts/attention.h"

// What the models that answer in one pass have in common.
namespace layerlane {

/// For a module that the checkpoint holds and a device map names, but whose output is not asked for.
constexpr CallPattern neverCalled{.repeats = false, .share = 0};

/// Makes `encoder` run the blocks, on the real tokens alone once `model` is fused.
void runEncoderBlocks(const Model& model, Stack& encoder, PartList& blocks, int64_t width);
/// The task of an encoder of text under that head.
Task encoderTask(Head head);
/// Whether a model without a head has transformers' pooler, which some checkpoints leave out.
bool hasPooler(const ModelOptions& options, const std::string& basePrefix);
Step keepFirstPosition();
/// 0, 1, 2, … for the first argument's tokens.
at::Tensor countPositions(const Arguments& arguments);

}  // namespace layerlane
