#pragma once

#include <cstdint>

#include "core/models/model.h"
#include "core/models/parts/attention.h"

// The steps that models which generate have in common.
namespace layerlane {

/// The number of tokens that the call's KV cache holds from earlier steps; 0 if it has no cache.
int64_t earlierTokens(const Arguments& arguments);
/// The call's position_ids. Without them, the positions that follow those in the cache, as [1, tokens].
at::Tensor positionsOf(const Arguments& arguments);

/// Adds the child "rotary_emb" to `stack`. Returns the step that computes its tables, and passes them to the
/// blocks as a keyword.
Step addRotary(Stack& stack, const std::string& className, std::vector<RopeConfig> ropes,
               bool pairsNeighbours = false);
/// Returns the step that adds each position's row of `table` to the hidden state.
Step addPositions(Stack& stack, Module& table);
/// Returns the steps that run a decoder's blocks, and then drop the keywords that those needed.
Steps runBlocks(PartList& blocks);

/// Sets the steps of `model`: first `decoder`, then `head` on the positions whose logits are wanted, then
/// `afterwards`.
void runDecoder(Stack& model, Steps decoder, Module& head, Steps afterwards = {});
/// Returns the steps of an encoder-decoder. The encoder runs only in a run's first step, and the decoder in
/// all.
Steps encodeThenDecode(Module& encoder, Module& decoder);

/// Joins lists of steps into one, in order.
Steps inTurn(std::initializer_list<Steps> parts);

}  // namespace layerlane
