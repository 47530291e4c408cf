#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <string>
#include <vector>

#include "core/device/simulated/backend.h"
#include "core/kernels/cuda/loaded_kernel.h"

// Decides how a call of one of our GPU kernels is carried out. A call has:
//   Arguments         the type that its kernel takes
//   operands()        its KernelOperands
//   name()            the kernel that it needs
//   launch(launcher)  the result, by that kernel; undefined if it only changes operands
//   plain()           the same without that kernel, on any device
//   trial(device)     a small call there that needs the same kernel, and is the same each time
namespace layerlane::gpu {

/// Runs a kernel with at least so many threads, on the arguments that the pointer leads to.
using Launcher = c10::function_ref<void(int64_t threads, void* arguments)>;

/// Whether a kernel can take the tensor: it is on a GPU, has numbers of a type that they compute in, and
/// needs no gradient.
bool suitsKernels(const at::Tensor& tensor);
/// Whether each vector along the last dimension consists of whole, aligned packs.
bool holdsAlignedPacks(const at::Tensor& tensor);
/// Null for an undefined tensor.
void* addressOf(const at::Tensor& tensor);
/// For a tensor whose first axes are the sequences, the tokens and, if it has a third, the heads.
Heads headsOf(const at::Tensor& tensor);

/// Makes the numbers of a trial, between -1 and 1.
class Seeded {
public:
    explicit Seeded(c10::Device device);
    at::Tensor operator()(c10::IntArrayRef shape, at::ScalarType dtype = at::kFloat) const;

private:
    c10::Device device_;
    at::Generator random_;
};

/// Gives the call with its operands on that device.
template <typename Call>
Call movedTo(c10::Device device, Call call) {
    for (at::Tensor* tensor : call.operands().all()) *tensor = tensor->to(device);
    return call;
}

/// What a call has given and changed, on the CPU.
std::vector<at::Tensor> outcomeOf(const at::Tensor& result, const KernelOperands& operands);
/// Throws Error unless two of those differ by no more than a few roundings of their largest numbers.
void requireAgreement(const std::vector<at::Tensor>& actual, const std::vector<at::Tensor>& expected);

/// Throws Error if the kernel, as `launcher` runs it on `device`, does not agree with the CPU in the call's
/// trial.
template <typename Call>
void tryOut(const Call& call, c10::Device device, Launcher launcher) {
    Call tried = call.trial(device);
    Call onCpu = call.trial(at::kCPU);
    requireAgreement(outcomeOf(tried.launch(launcher), tried.operands()),
                     outcomeOf(onCpu.plain(), onCpu.operands()));
}

/// Compiles the kernel for this card the first time that it is asked for, and calls `trial`. Gives null,
/// after one warning, if either throws Error.
const LoadedKernel* trustedKernel(const KernelName& name, c10::Device card,
                                  c10::function_ref<void(const LoadedKernel&)> trial);

/// A sentence for each kernel that this process has found it cannot use.
std::vector<std::string> rejectedKernels();

/// Throws c10::Error unless they are on one device.
c10::Device deviceOfAll(const KernelOperands& operands);

/// Carries out a call on the GPU that holds its operands.
template <typename Call>
at::Tensor compute(Call call) {
    const KernelOperands operands = call.operands();
    const c10::Device device = deviceOfAll(operands);
    if (device.type() == simulated::deviceType)
        return simulated::runAsOwnKernel(operands, [&] { return call.plain(); });
    const LoadedKernel* kernel = trustedKernel(
        call.name(), device, [&](const LoadedKernel& untried) { tryOut(call, device, untried); });
    return kernel != nullptr ? call.launch(*kernel) : call.plain();
}

}  // namespace layerlane::gpu
