#pragma once

#include "core/kernels/cuda/own_kernels.h"
#include "core/kernels/recurrence.h"

// The advance() of each recurrent layer, a token after another in one launch.
namespace layerlane::gpu {

struct RecurrenceCall {
    using Arguments = RecurrenceArguments;

    LinearAttention attention;
    at::Tensor state;
    at::Tensor output;

    bool suitsKernel() const;

    KernelOperands operands();
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    RecurrenceCall trial(c10::Device device) const;
};

struct ConvolutionCall {
    using Arguments = ConvolutionArguments;

    ChannelConvolution convolution;
    at::Tensor history;
    at::Tensor input;
    at::Tensor output;

    bool suitsKernel() const;

    KernelOperands operands() {
        return {{&input, &convolution.weight, &convolution.bias}, {&history, &output}};
    }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    ConvolutionCall trial(c10::Device device) const;
};

}  // namespace layerlane::gpu
