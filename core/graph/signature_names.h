#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"

// Reading the texts in which an archive names modules and outputs.
namespace layerlane {

/// A node's nn_module_stack, outermost first. Empty if it says nothing.
std::vector<StackFrame> parseModuleStack(std::string_view text);

/// One name for each leaf of a serialised pytree: "logits", "hidden_states.2", or "output.0" where there are
/// no keys. Empty if it is malformed.
std::vector<std::string> namesOfLeaves(const std::string& treeSpec);

}  // namespace layerlane
