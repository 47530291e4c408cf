#pragma once

#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/model_reference.h"

namespace layerlane {

/// What to open for each GGUF in the model's repository on the Hub, or in its folder. The one that most
/// people would take comes first. Empty, with a warning, if the Hub cannot be reached.
std::vector<std::string> ggufChoicesOf(const ModelReference& model, const Progress& progress = {});

/// For a repository on the Hub that has nothing but several GGUFs, and of which none is named: the first of
/// those. Empty for any other model, and for one that cannot be reached.
std::string suggestedGgufOf(const ModelReference& model, const Progress& progress = {});

}  // namespace layerlane
