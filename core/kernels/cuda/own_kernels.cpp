#include "core/kernels/cuda/own_kernels.h"

#include <ATen/ATen.h>

#include <map>
#include <mutex>
#include <optional>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/device/devices.h"

namespace layerlane::gpu {
namespace {

struct TriedKernels {
    std::mutex mutex;
    /// By card. Empty for one that was rejected.
    std::map<c10::DeviceIndex, std::map<KernelName, std::optional<LoadedKernel>>> kernels;
    std::vector<std::string> rejections;
};

TriedKernels& triedKernels() {
    static TriedKernels tried;
    return tried;
}

/// Throws Error unless they differ by no more than a few roundings of the largest number.
void requireAgreement(const at::Tensor& actual, const at::Tensor& expected) {
    const double tolerance = expected.scalar_type() == at::kFloat  ? 1e-4
                             : expected.scalar_type() == at::kHalf ? 0.004
                                                                   : 0.03;
    // The model's own weights may be zeros, or not numbers.
    const at::Tensor wide = expected.to(at::kFloat).nan_to_num(0, 0, 0);
    const at::Tensor differences =
        (actual.to(at::kFloat) - wide).masked_fill_(~expected.isfinite(), 0).abs_();
    const auto difference = (differences.max() / wide.abs().max().clamp_min(1e-30)).item<double>();
    if (difference <= tolerance) return;
    throw Error(concat("It differs from the CPU's result by ", formatNumber(difference), "."));
}

}  // namespace

c10::Device deviceOfAll(std::span<at::Tensor* const> tensors) {
    const c10::Device device = tensors.front()->device();
    for (const at::Tensor* tensor : tensors) {
        TORCH_CHECK(!tensor->defined() || tensor->device() == device,
                    "Expected all tensors to be on the same device, but found ", device, " and ",
                    tensor->device(), ".");
    }
    return device;
}

const LoadedKernel* trustedKernel(
    const KernelName& name, c10::Device card,
    c10::function_ref<std::pair<at::Tensor, at::Tensor>(const LoadedKernel&)> trial) {
    TriedKernels& tried = triedKernels();
    const std::lock_guard lock(tried.mutex);
    auto& ofCard = tried.kernels[card.index()];
    auto found = ofCard.find(name);
    if (found == ofCard.end()) {
        std::optional<LoadedKernel> kernel;
        // A c10::Error, such as a full card, says nothing against the kernel, so it is tried again next time.
        try {
            const auto [actual, expected] = trial(kernel.emplace(name, card));
            requireAgreement(actual, expected);
        } catch (const Error& error) {
            kernel.reset();
            warn(tried.rejections.emplace_back(concat("The ", name.describe(), " is not used on ",
                                                      laneOf(card).label(), ", which makes runs slower. ",
                                                      error.what())));
        }
        found = ofCard.emplace(name, kernel).first;
    }
    const std::optional<LoadedKernel>& kernel = found->second;
    return kernel ? &*kernel : nullptr;
}

std::vector<std::string> rejectedKernels() {
    const std::lock_guard lock(triedKernels().mutex);
    return triedKernels().rejections;
}

}  // namespace layerlane::gpu
