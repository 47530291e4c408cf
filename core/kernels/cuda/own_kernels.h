#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/device/simulated/backend.h"
#include "core/kernels/cuda/loaded_kernel.h"

// Decides how a call of one of our GPU kernels is carried out.
namespace layerlane::gpu {

/// Runs a kernel with at least so many threads, on the arguments that the pointer leads to.
using Launcher = c10::function_ref<void(int64_t threads, void* arguments)>;

/// The device of the first tensor. Throws c10::Error if another is elsewhere. Undefined ones are ignored.
c10::Device deviceOfAll(std::span<at::Tensor* const> tensors);

/// Compiles the kernel for this card the first time that it is asked for, and calls `trial`, which gives the
/// kernel's result and the expected one. Gives null, after one warning, if it does not compile or they
/// differ.
const LoadedKernel* trustedKernel(
    const KernelName& name, c10::Device card,
    c10::function_ref<std::pair<at::Tensor, at::Tensor>(const LoadedKernel&)> trial);

/// A sentence for each kernel that this process has found it cannot use.
std::vector<std::string> rejectedKernels();

/// Carries out a call on the GPU that holds its tensors. A call has:
///   tensors()         pointers to its operands
///   name()            the kernel that it needs
///   launch(launcher)  the result, by that kernel
///   plain()           the same by LibTorch's operators, on any device
///   trial()           a small call that needs the same kernel, with its operands on any devices
template <typename Call>
at::Tensor compute(Call call) {
    const c10::Device device = deviceOfAll(call.tensors());
    if (device.type() == simulated::deviceType)
        return simulated::runAsOneKernel(call.tensors(), [&] { return call.plain(); });
    const LoadedKernel* kernel = trustedKernel(call.name(), device, [&](const LoadedKernel& untried) {
        const Call trial = call.trial();
        const auto movedTo = [&trial](c10::Device place) {
            Call moved = trial;
            for (at::Tensor* tensor : moved.tensors()) {
                if (tensor->defined()) *tensor = tensor->to(place);
            }
            return moved;
        };
        return std::pair(movedTo(device).launch(untried).cpu(), movedTo(at::kCPU).plain());
    });
    return kernel != nullptr ? call.launch(*kernel) : call.plain();
}

}  // namespace layerlane::gpu
