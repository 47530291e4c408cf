#include "core/kernels/cuda/recurrent_calls.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/kernels/weight_rows.h"

namespace layerlane::gpu {
namespace {

/// Longer runs of tokens are better done by products of matrices.
bool suitsSteps(const at::Tensor& tensor, at::ScalarType dtype) {
    return suitsKernels(tensor) && tensor.scalar_type() == dtype && tensor.size(1) <= mostTokens &&
           (tensor.stride(-1) == 1 || tensor.size(-1) == 1);
}

}  // namespace

bool RecurrenceCall::suitsKernel() const {
    const at::ScalarType dtype = output.scalar_type();
    return std::ranges::all_of(std::array{&attention.queries, &attention.keys, &attention.values, &output},
                               [&](const at::Tensor* tensor) { return suitsSteps(*tensor, dtype); }) &&
           suitsSteps(attention.logDecays, at::kFloat) && attention.strengths.scalar_type() == at::kFloat;
}

KernelOperands RecurrenceCall::operands() {
    return {
        {&attention.queries, &attention.keys, &attention.values, &attention.logDecays, &attention.strengths},
        {&state, &output}};
}

KernelName RecurrenceCall::name() const {
    return {"recurrence", "RecurrenceArguments", {codecOf(output.scalar_type())}};
}

at::Tensor RecurrenceCall::launch(Launcher launcher) const {
    Arguments arguments{.queries = headsOf(attention.queries),
                        .keys = headsOf(attention.keys),
                        .values = headsOf(attention.values),
                        .logDecays = headsOf(attention.logDecays),
                        .strengths = headsOf(attention.strengths),
                        .output = headsOf(output),
                        .state = state.mutable_data_ptr<float>(),
                        .tokens = static_cast<int>(output.size(1)),
                        .heads = static_cast<int>(state.size(1)),
                        .keyHeads = static_cast<int>(attention.keys.size(2)),
                        .keySize = static_cast<int>(state.size(2)),
                        .valueSize = static_cast<int>(state.size(3)),
                        .epsilon = LinearAttention::epsilon,
                        .decaysEachKey = attention.logDecays.size(3) > 1,
                        .isDeltaRule = attention.isDeltaRule,
                        .headsAreTiled = attention.headsAreTiled};
    launcher(state.size(0) * state.size(1) * dividedUp(state.size(3), warpThreads) * blockThreads,
             &arguments);
    return {};
}

at::Tensor RecurrenceCall::plain() const {
    (state.is_cpu() ? &advanceOnCpu : &advanceWithLibTorch)(attention, state, output);
    return {};
}

RecurrenceCall RecurrenceCall::trial(c10::Device device) const {
    const Seeded seeded(at::kCPU);
    const at::ScalarType dtype = output.scalar_type();
    const LinearAttention few{
        seeded({2, 3, 2, 18}, dtype), seeded({2, 3, 2, 18}, dtype),
        seeded({2, 3, 4, 40}, dtype), -seeded({2, 3, 4, attention.logDecays.size(3) > 1 ? 18 : 1}).abs(),
        seeded({2, 3, 4}).abs(),      attention.isDeltaRule,
        attention.headsAreTiled};
    return movedTo(device, RecurrenceCall{few, seeded({2, 4, 18, 40}), at::empty_like(few.values)});
}

bool ConvolutionCall::suitsKernel() const {
    const at::ScalarType dtype = input.scalar_type();
    const auto suitsWeight = [&](const at::Tensor& weight) {
        return !weight.defined() || (weight.scalar_type() == dtype && weight.is_contiguous());
    };
    return suitsSteps(input, dtype) && suitsSteps(output, dtype) && history.is_contiguous() &&
           suitsWeight(convolution.weight) && suitsWeight(convolution.bias);
}

KernelName ConvolutionCall::name() const {
    return {"convolution", "ConvolutionArguments", {codecOf(input.scalar_type())}};
}

at::Tensor ConvolutionCall::launch(Launcher launcher) const {
    Arguments arguments{.weights = addressOf(convolution.weight),
                        .bias = addressOf(convolution.bias),
                        .history = headsOf(history),
                        .input = headsOf(input),
                        .output = headsOf(output),
                        .batch = static_cast<int>(input.size(0)),
                        .tokens = static_cast<int>(input.size(1)),
                        .channels = static_cast<int>(input.size(2)),
                        .width = static_cast<int>(convolution.weight.size(2)),
                        .dilation = static_cast<int>(convolution.dilation)};
    launcher(input.size(0) * input.size(2), &arguments);
    return {};
}

at::Tensor ConvolutionCall::plain() const {
    (input.is_cpu() ? &convolveOnCpu : &convolveWithLibTorch)(convolution, history, input, output);
    return {};
}

ConvolutionCall ConvolutionCall::trial(c10::Device device) const {
    const Seeded seeded(device);
    const auto numbers = [&](c10::IntArrayRef shape) { return seeded(shape, input.scalar_type()); };
    return {
        {numbers({70, 1, 4}), numbers({70})}, numbers({2, 3, 70}), numbers({2, 2, 70}), numbers({2, 2, 70})};
}

}  // namespace layerlane::gpu
