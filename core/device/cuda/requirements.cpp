#include "core/device/cuda/requirements.h"

#include <algorithm>
#include <charconv>

#include "core/base/strings.h"

namespace layerlane::cuda {
namespace {

// packaging/wheels.sh and packaging/windows/setup.ps1 hold CUDA 13's figures too, to check before
// downloading.
constexpr int cuda13 = 13000;
constexpr int cuda12 = 12000;
constexpr Capability oldestForCuda13{7, 5};
constexpr Capability oldestForCuda12{5, 0};

constexpr const char* useCuda12 =
    "build Layerlane on PyTorch 2.11 for CUDA 12.6, as docs/gpus.md says under \"Older drivers and cards\".";

std::string versionText(int cudaVersion) {
    return concat(cudaVersion / 1000, ".", cudaVersion % 1000 / 10);
}

/// Each number that follows `label`, where 86 is 8.6.
std::vector<Capability> capabilitiesAfter(std::string_view label, std::string_view text) {
    std::vector<Capability> found;
    for (size_t at = text.find(label); at != std::string_view::npos; at = text.find(label)) {
        text.remove_prefix(at + label.size());
        int number = 0;
        if (std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc())
            found.push_back({number / 10, number % 10});
    }
    return found;
}

}  // namespace

std::string Capability::text() const {
    return concat(major, ".", minor);
}

std::string Driver::text() const {
    const std::string served = concat("for CUDA ", versionText(cudaVersion));
    return release.empty() ? served : concat(release, " (", served, ")");
}

void Requirements::narrowTo(std::string_view buildDescription) {
    kernels_ = capabilitiesAfter("code=sm_", buildDescription);
    portableCode_ = capabilitiesAfter("code=compute_", buildDescription);
}

std::string Requirements::faultOf(const Driver& driver, const std::vector<Card>& cards) const {
    if (driver.cudaVersion / 1000 >= cudaVersion_ / 1000) return "";
    const bool isCuda13 = cudaVersion_ >= cuda13;
    const int needed = isCuda13 ? 580 : 525;
    const std::string found = concat("The NVIDIA driver is ", driver.text(), ", and this build needs ",
                                     needed, " or later (for CUDA ", cudaVersion_ / 1000, "). ");
    const auto suits = [this](const Card& card) { return faultOf(card).empty(); };
    if (!cards.empty() && std::ranges::none_of(cards, suits))
        return concat(found, "A newer one would not be enough: ", faultOf(cards.front()));
    const bool servesCuda12 = isCuda13 && driver.cudaVersion >= cuda12;
    return concat(found, "Install a newer driver", servesCuda12 ? concat(", or ", useCuda12) : ".");
}

std::string Requirements::faultOf(const Card& card) const {
    const Capability own = card.capability;
    const Capability oldest = !kernels_.empty()        ? std::ranges::min(kernels_)
                              : cudaVersion_ >= cuda13 ? oldestForCuda13
                                                       : oldestForCuda12;
    const std::string found = concat(card.name, " has compute capability ", own.text(), ", and this build ");
    if (own < oldest) {
        return concat(found, "needs ", oldest.text(), " or higher. ",
                      own < oldestForCuda12 ? "No build of LibTorch 2.11 supports it."
                                            : concat("To use it, ", useCuda12));
    }
    if (kernels_.empty() ||
        std::ranges::any_of(kernels_,
                            [&](Capability built) { return built.major == own.major && built <= own; }) ||
        std::ranges::any_of(portableCode_, [&](Capability built) { return built <= own; }))
        return "";
    std::vector<std::string> built;
    built.reserve(kernels_.size());
    for (const Capability capability : kernels_) built.push_back(capability.text());
    return concat(found, "has kernels for ", join(built, ", "),
                  " only. Set LIBTORCH_DIR to a LibTorch 2.11 that was built for the card, and build again.");
}

}  // namespace layerlane::cuda
