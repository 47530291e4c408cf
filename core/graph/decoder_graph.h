#pragma once

#include <array>

#include "core/graph/graph.h"

// The form in which Layerlane's helper exports a language model, so that one graph serves the prompt and each
// token. After these inputs come each layer's earlier keys and values, and it gives the logits first.
namespace layerlane {

inline constexpr std::array decoderInputs{"input_ids", "attention_mask", "position_ids", "logits_to_keep"};

/// Takes the keys and values out of the inputs and outputs, and has nodes append to a cache in place of
/// joining them. Throws InputError unless the graph has that form.
void useCache(Graph& graph);

/// For such a graph's symbols, what they are in terms of a run's.
std::map<std::string, SizeExpression> decoderSymbols(const Graph& graph);

}  // namespace layerlane
