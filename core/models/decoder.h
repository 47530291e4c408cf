#pragma once

#include <cstdint>

#include "core/models/model.h"
#include "core/models/parts/attention.h"

// The steps that models which generate have in common.
namespace layerlane {

/// Tokens that the cache holds from earlier steps.
int64_t earlierTokens(const Arguments& arguments);
/// Those given, or else the ones that follow the cache.
at::Tensor positionsOf(const Arguments& arguments);

/// Adds the rotary embedding to `stack`, and gives the step that makes its tables for the blocks.
Step addRotary(Stack& stack, const std::string& className, std::vector<RopeConfig> ropes,
               bool pairsNeighbours = false);
/// Adds a table's rows for the positions.
Step addPositions(Stack& stack, Module& table);
/// Runs a decoder's blocks, and moves the cache on.
Steps runBlocks(PartList& blocks);

/// Makes `model` run its decoder, and then its head on the positions whose logits are wanted.
void runDecoder(Model& model, Steps decoder, Module& head, Steps afterwards = {});
/// In a run's first step, runs the encoder for the decoder that follows.
Steps encodeThenDecode(Module& encoder, Module& decoder);

/// The steps of each, in turn.
Steps inTurn(std::initializer_list<Steps> parts);

}  // namespace layerlane
