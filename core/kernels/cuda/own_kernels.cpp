#include "core/kernels/cuda/own_kernels.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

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

double toleranceFor(at::ScalarType dtype) {
    if (dtype == at::kLong) return 0;
    if (dtype == at::kChar) return 0.01;
    return dtype == at::kFloat ? 1e-4 : dtype == at::kHalf ? 0.004 : 0.03;
}

}  // namespace

bool suitsKernels(const at::Tensor& tensor) {
    const at::ScalarType dtype = tensor.scalar_type();
    return !tensor.is_cpu() && !tensor.is_meta() && !tensor.requires_grad() && tensor.numel() > 0 &&
           (dtype == at::kFloat || dtype == at::kBFloat16 || dtype == at::kHalf);
}

bool holdsAlignedPacks(const at::Tensor& tensor) {
    const auto isWhole = [](int64_t elements) { return elements % packElements == 0; };
    return isWhole(tensor.size(-1)) &&
           std::ranges::all_of(tensor.strides().slice(0, tensor.dim() - 1), isWhole) &&
           reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
}

void* addressOf(const at::Tensor& tensor) {
    return tensor.defined() ? tensor.data_ptr() : nullptr;
}

Heads headsOf(const at::Tensor& tensor) {
    if (!tensor.defined()) return {};
    return {tensor.data_ptr(), {tensor.stride(0), tensor.stride(1), tensor.stride(2)}};
}

Seeded::Seeded(c10::Device device) : device_(device), random_(at::detail::createCPUGenerator(1)) {}

at::Tensor Seeded::operator()(c10::IntArrayRef shape, at::ScalarType dtype) const {
    return at::empty(shape).uniform_(-1, 1, random_).to(dtype).to(device_);
}

std::vector<at::Tensor> outcomeOf(const at::Tensor& result, const KernelOperands& operands) {
    std::vector<at::Tensor> outcome;
    if (result.defined()) outcome.push_back(result.cpu());
    for (const at::Tensor* tensor : operands.changed) {
        if (tensor->defined()) outcome.push_back(tensor->cpu());
    }
    return outcome;
}

void requireAgreement(const std::vector<at::Tensor>& actual, const std::vector<at::Tensor>& expected) {
    for (size_t index = 0; index < expected.size(); ++index) {
        // The model's own weights may be zeros, or not numbers.
        const at::Tensor wide = expected[index].to(at::kFloat);
        const at::Tensor differences =
            (actual.at(index).to(at::kFloat) - wide).masked_fill_(~wide.isfinite(), 0).abs_();
        const auto difference =
            (differences.max() / wide.nan_to_num(0, 0, 0).abs().max().clamp_min(1e-30)).item<double>();
        if (difference <= toleranceFor(expected[index].scalar_type())) continue;
        throw Error(concat("It differs from the CPU's result by ", formatNumber(difference), "."));
    }
}

c10::Device deviceOfAll(const KernelOperands& operands) {
    const KernelOperands::List tensors = operands.all();
    const c10::Device device = tensors.front()->device();
    for (const at::Tensor* tensor : tensors) {
        TORCH_CHECK(tensor->device() == device, "Expected all tensors to be on the same device, but found ",
                    device, " and ", tensor->device(), ".");
    }
    return device;
}

const LoadedKernel* trustedKernel(const KernelName& name, c10::Device card,
                                  c10::function_ref<void(const LoadedKernel&)> trial) {
    TriedKernels& tried = triedKernels();
    const std::lock_guard lock(tried.mutex);
    auto& ofCard = tried.kernels[card.index()];
    auto found = ofCard.find(name);
    if (found == ofCard.end()) {
        std::optional<LoadedKernel> kernel;
        // A c10::Error, such as a full card, says nothing against the kernel, so it is tried again next time.
        try {
            trial(kernel.emplace(name, card));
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
