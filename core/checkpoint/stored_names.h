#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// How the names in an architecture's checkpoints differ from those of its modules.
struct StoredNames {
    /// The name of the model below its head, such as "transformer", which some checkpoints leave out of their
    /// names.
    std::string basePrefix;
    /// Pairs of whole path segments: as the checkpoint has them, and as the modules do. They are applied in
    /// order.
    std::vector<std::pair<std::string, std::string>> renames;
    /// Path segments that mark the tensors of other heads, which are ignored without a warning.
    std::vector<std::string> unused;
    /// What becomes of a layer's experts that are stored in one tensor.
    enum class Experts : uint8_t {
        /// Each gets a gate_proj and an up_proj of its own. transformers loads them in that form too.
        Split,
        /// The same, but transformers loads them only as they were.
        SplitButSavedWhole,
        /// Each gets a gate_up_proj, which may be transposed and have a bias. They are saved as they were.
        JoinedAndSavedWhole,
        /// They stay in one tensor.
        Whole
    } experts = Experts::Split;
    /// Pairs like `renames`, which count only at the start of a name. The first that matches is applied,
    /// after those.
    std::vector<std::pair<std::string, std::string>> starts;

    /// Returns `stored` under the modules' names, without the unused tensors. Experts that are stored in one
    /// tensor are split into one each.
    TensorIndex atRunTime(const TensorIndex& stored) const;
    /// Converts a module tensor's name to the one that transformers saves it under.
    std::string asStored(std::string name) const;
};

/// Finds the model's tensor `name` in `index`, where it may have gained or lost `basePrefix`. Returns
/// index.end() if it is not there.
TensorIndex::const_iterator findStored(const TensorIndex& index, const std::string& name,
                                       const std::string& basePrefix);
/// `name` without `basePrefix` if it starts with that, and otherwise with it.
std::string withPrefixToggled(const std::string& name, const std::string& basePrefix);

}  // namespace layerlane
