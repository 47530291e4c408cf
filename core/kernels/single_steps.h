#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <utility>

#include "core/base/tile_sizes.h"

namespace layerlane {

/// While one exists, this thread computes each of a call's tokens to the very bits that it would get alone.
/// The call must have one sequence, of at most mostCheckedTokens.
class SingleSteps {
public:
    SingleSteps() : wasOn_(std::exchange(isOn_, true)) {}
    ~SingleSteps() { isOn_ = wasOn_; }
    SingleSteps(const SingleSteps&) = delete;
    SingleSteps& operator=(const SingleSteps&) = delete;

    static bool isOn() { return isOn_; }

private:
    static inline thread_local bool isOn_ = false;
    bool wasOn_;
};

/// Whether a product with so many tokens sums in the order that it has for one.
inline bool sumsAsForOneToken(int64_t tokens) {
    return tokens < manyTokens || (SingleSteps::isOn() && tokens <= mostCheckedTokens);
}

/// Gives `function(input)`, where the input is [tokens, width] or [sequences, tokens, …] and tokens do not
/// affect each other. Under SingleSteps it is called for each token. LibTorch needs that for anything but
/// plain arithmetic: it rounds exp() and sums differently at the end of a tensor than in the middle.
at::Tensor tokenwise(const at::Tensor& input, c10::function_ref<at::Tensor(const at::Tensor&)> function);

/// `sum.addcmul_(first, second)` in that manner. A factor with fewer dimensions than `sum` serves all tokens.
void addProductTokenwise(const at::Tensor& sum, const at::Tensor& first, const at::Tensor& second);

}  // namespace layerlane
