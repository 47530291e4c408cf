#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// How the names in an architecture's checkpoints differ from those of its modules.
struct StoredNames {
    /// The name of the part below the head, which some checkpoints leave out of theirs.
    std::string basePrefix;
    /// Whole segments, as stored and as run. They apply in order.
    std::vector<std::pair<std::string, std::string>> renames;
    /// Segments that mark the tensors of other heads, which are passed over without a warning.
    std::vector<std::string> unused;

    /// Also takes apart experts that are stored in one tensor.
    TensorIndex atRunTime(const TensorIndex& stored) const;
    /// The name under which transformers saves it.
    std::string asStored(std::string name) const;
};

}  // namespace layerlane
