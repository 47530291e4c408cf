#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "core/engine/open_model.h"

namespace layerlane {

/// Which tokens a speech model's generation config lets it choose. Others have no rules.
struct TokenRules {
    /// The candidates for each of the first tokens: the language, the task and so on.
    std::vector<std::vector<int64_t>> opening;
    /// After those: never, and not at once.
    std::vector<int64_t> suppressed;
    std::vector<int64_t> suppressedFirst;

    static TokenRules of(const OpenModel& model);

    /// `logits` are [batch, vocabulary], for the new token of that index. They are not changed.
    at::Tensor apply(const at::Tensor& logits, int64_t index) const;
};

}  // namespace layerlane
