#include "core/kernels/single_steps.h"

#include <ATen/ATen.h>

#include "core/kernels/cpu/threads.h"

namespace layerlane {
namespace {

int64_t axisOfTokens(const at::Tensor& tensor) {
    return tensor.dim() == 2 ? 0 : 1;
}

bool goesTokenByToken(const at::Tensor& tensor) {
    return SingleSteps::isOn() && tensor.size(axisOfTokens(tensor)) > 1;
}

}  // namespace

at::Tensor tokenwise(const at::Tensor& input, c10::function_ref<at::Tensor(const at::Tensor&)> function) {
    const LibTorchThreads unlimited(/*limits=*/false);
    if (!goesTokenByToken(input)) return function(input);
    const int64_t axis = axisOfTokens(input);
    at::Tensor output;
    for (int64_t token = 0; token < input.size(axis); ++token) {
        const at::Tensor own = function(input.narrow(axis, token, 1));
        if (!output.defined()) {
            at::DimVector shape(own.sizes());
            shape[axis] = input.size(axis);
            output = at::empty(shape, own.options());
        }
        output.narrow(axis, token, 1).copy_(own);
    }
    return output;
}

void addProductTokenwise(const at::Tensor& sum, const at::Tensor& first, const at::Tensor& second) {
    const LibTorchThreads unlimited(/*limits=*/false);
    if (!goesTokenByToken(sum)) {
        sum.addcmul_(first, second);
        return;
    }
    const int64_t axis = axisOfTokens(sum);
    for (int64_t token = 0; token < sum.size(axis); ++token) {
        const auto own = [&](const at::Tensor& all) {
            return all.dim() == sum.dim() ? all.narrow(axis, token, 1) : all;
        };
        own(sum).addcmul_(own(first), own(second));
    }
}

}  // namespace layerlane
