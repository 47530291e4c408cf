#include "core/models/parts/causal_convolution.h"

#include <ATen/ATen.h>

#include "core/kernels/recurrence.h"
#include "core/models/parts/recurrent_state.h"

namespace layerlane {

CausalConvolution::CausalConvolution(Origin origin, const Shape& shape)
    : Composite(std::move(origin)),
      shape_(shape),
      weight_(addWeight("weight", {shape.channels, 1, shape.width})),
      bias_(shape.bias ? &addWeight("bias", {shape.channels}) : nullptr) {}

at::Tensor CausalConvolution::callWithin(const Arguments& caller, at::Tensor input) {
    Arguments own{{}, {{{keyword::cache, caller.keywords[keyword::cache]}}}};
    own.positional.emplace_back(std::move(input));
    return call(std::move(own)).tensor();
}

ModuleDemands CausalConvolution::demands() const {
    const int64_t each = bytes(shape_.channels);
    // A GPU joins the input to the earlier tokens, and sums in float32.
    return {.inputBytes = each,
            .outputBytes = each,
            .cpuWorkingBytes = each,
            .gpuWorkingBytes = 2 * each + 4 * shape_.channels,
            .operators = 4,
            .stateBytes = RecurrentState::keptBytes(each * earlierTokens()),
            .operationsPerToken = 2 * shape_.channels * shape_.width,
            .rewindBytes = each * earlierTokens(),
            .launches = 1};
}

Value CausalConvolution::forward(Arguments& arguments) {
    const at::Tensor& input = arguments.tensor(0);
    const at::Tensor output = at::empty(input.sizes(), input.options());
    // A check goes over the right guesses again after this call, when streamed weights have been given back.
    const bool isCheck = statesOf(arguments) != nullptr && statesOf(arguments)->tree() != nullptr;
    const auto lasting = [&](const at::Tensor& weight) { return isCheck ? weight.clone() : weight; };
    const ChannelConvolution convolution{
        lasting(weight_.get()), bias_ != nullptr ? lasting(bias_->get()) : at::Tensor(), shape_.dilation};
    RecurrentState::advance(
        *this, arguments, {input.size(0), earlierTokens(), shape_.channels}, input.options(),
        [convolution, input, output](const at::Tensor& history, int64_t first, int64_t count) {
            convolution.advance(history, input.narrow(1, first, count), output.narrow(1, first, count));
        });
    return output;
}

}  // namespace layerlane
