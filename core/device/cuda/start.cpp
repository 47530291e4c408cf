#include <ATen/Context.h>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/cuda/backend.h"
#include "core/device/cuda/libraries.h"
#include "core/device/cuda/nvml.h"
#include "core/device/out_of_memory.h"

namespace layerlane::cuda {
namespace {

Card cardOf(const cudaDeviceProp& properties) {
    return {properties.name, {properties.major, properties.minor}};
}

/// Throws Error if the driver does not answer.
std::vector<cudaDeviceProp> visibleCards() {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (!succeeded(status) && status == cudaErrorNoDevice) return {};
    std::vector<cudaDeviceProp> cards(status == cudaSuccess ? count : 0);
    for (size_t index = 0; index < cards.size() && status == cudaSuccess; ++index)
        status = cudaGetDeviceProperties(&cards[index], static_cast<int>(index));
    if (!succeeded(status)) {
        throw Error(
            concat("CUDA does not start: ", cudaGetErrorString(status),
                   ". If the driver was updated, restart the computer; then see whether nvidia-smi works."));
    }
    return cards;
}

/// Lanes have CUDA's own numbers, so the first card that cannot be used ends the list. Gives why, if one
/// does.
std::string keepUsable(std::vector<cudaDeviceProp>& cards, const Requirements& requirements) {
    const auto isUsable = [&](const cudaDeviceProp& card) {
        return requirements.faultOf(cardOf(card)).empty();
    };
    const auto firstUnusable = std::ranges::find_if_not(cards, isUsable);
    if (firstUnusable == cards.end()) return "";
    std::string fault = requirements.faultOf(cardOf(*firstUnusable));
    if (std::any_of(firstUnusable, cards.end(), isUsable)) {
        std::vector<int64_t> usable;
        for (int64_t index = 0; index < std::ssize(cards); ++index) {
            if (isUsable(cards[index])) usable.push_back(index);
        }
        fault += concat(
            " To use the other cards without it, set CUDA_VISIBLE_DEVICES=", joinIntegers(usable, ","), ".");
    }
    cards.erase(firstUnusable, cards.end());
    return fault;
}

RealGpus startWith(const Driver& driver) {
    Requirements requirements(CUDART_VERSION);
    if (const std::string fault = requirements.faultOf(driver, nvml::cards()); !fault.empty())
        return {.notice = fault};
    std::vector<cudaDeviceProp> cards = visibleCards();
    if (cards.empty()) {
        return {.whyNone = concat(
                    "The NVIDIA driver, ", driver.text(), ", finds no card",
                    environmentVariable("CUDA_VISIBLE_DEVICES") ? " that CUDA_VISIBLE_DEVICES names." : ".")};
    }
    // Before the libraries are sought, since they are not downloaded for a card that could not use them.
    std::string notice = keepUsable(cards, requirements);
    if (cards.empty()) return {.notice = notice};
    try {
        // Before LibTorch is asked anything about CUDA, because it remembers its first answer.
        loadLibraries();
    } catch (const Error& error) {
        throw Error(
            concat("The CUDA libraries are not installed: ", error.what(),
                   ". Run layerlane-get-cuda if Layerlane came from a package, and otherwise ./run build."));
    }
    requirements.narrowTo(at::detail::getCUDAHooks().showConfig());
    if (std::string fault = keepUsable(cards, requirements); !fault.empty()) notice = std::move(fault);
    return {.backend = cards.empty() ? nullptr : makeBackend(std::move(cards), driver), .notice = notice};
}

}  // namespace

RealGpus start() {
    Driver driver;
    if (!succeeded(cudaDriverGetVersion(&driver.cudaVersion)) || driver.cudaVersion == 0)
        return {
            .whyNone =
                "No NVIDIA driver is installed. Layerlane's GPU lanes need an NVIDIA card and its driver."};
    if (environmentVariable("CUDA_VISIBLE_DEVICES") == "-1")
        return {.whyNone = "CUDA_VISIBLE_DEVICES hides every card."};
    try {
        driver.release = nvml::driverRelease();
        return startWith(driver);
    } catch (const std::exception& error) {
        return {.notice = messageOf(error)};
    }
}

}  // namespace layerlane::cuda
