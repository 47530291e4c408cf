#pragma once

#include <string>

#include "core/checkpoint/model_reference.h"
#include "core/checkpoint/weights_origin.h"

namespace layerlane {

/// The Python that makes from_pretrained() load the very commit, config and weights that were planned.
struct PythonSource {
    /// Throws InputError if transformers has no way to load that file.
    PythonSource(const ModelReference& model, const WeightsOrigin& origin);

    /// Whole lines that must come first; usually none.
    std::string preparation;
    /// The first arguments of the call, one a line.
    std::string arguments;
};

}  // namespace layerlane
