#include "core/models/parts/convolution.h"

#include <ATen/ATen.h>

#include "core/kernels/product.h"

namespace layerlane {

Convolution::Convolution(Origin origin, Shape shape)
    : Composite(std::move(origin)), shape_(std::move(shape)) {
    std::vector<int64_t> sizes{shape_.outputs, shape_.channels};
    sizes.insert(sizes.end(), shape_.kernel.begin(), shape_.kernel.end());
    weight_ = &addWeight("weight", sizes);
    bias_ = &addWeight("bias", {shape_.outputs});
}

ModuleDemands Convolution::demands() const {
    const int64_t window = shape_.channels * c10::multiply_integers(shape_.kernel);
    const int64_t input = bytes(shape_.channels * c10::multiply_integers(shape_.stride));
    // A padded copy is a few positions longer.
    const int64_t working = (shape_.padding > 0 ? input + input / 8 : 0) + bytes(window + shape_.outputs);
    // The CPU rearranges the windows in float32.
    return {.inputBytes = input,
            .outputBytes = bytes(shape_.outputs),
            .cpuWorkingBytes = working + 4 * window,
            .gpuWorkingBytes = working,
            .operators = 5,
            .calls = calls()};
}

Value Convolution::forward(Arguments& arguments) {
    at::Tensor windows = arguments.tensor(0);
    const int64_t batch = windows.size(0);
    if (shape_.padding > 0) windows = at::constant_pad_nd(windows, {0, 0, shape_.padding, shape_.padding});
    for (size_t axis = 0; axis < shape_.kernel.size(); ++axis)
        windows = windows.unfold(static_cast<int64_t>(axis) + 1, shape_.kernel[axis], shape_.stride[axis]);
    const at::Tensor matrix = weight_->get().flatten(1);
    const auto product =
        Product::start(windows.reshape({-1, matrix.size(1)}), {shape_.outputs}, bias_->get());
    product->add(0, {matrix});
    return product->finish().view({batch, -1, shape_.outputs});
}

}  // namespace layerlane
