#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/device/cuda/requirements.h"

// What NVIDIA's management library tells. It comes with the driver, answers whatever that driver's age, and
// takes no memory on a card. Without it, all of these are empty.
namespace layerlane::cuda::nvml {

/// As in "580.65.06".
std::string driverRelease();

/// All of them, whatever CUDA_VISIBLE_DEVICES says.
std::vector<Card> cards();

/// Of the card at this PCI address, as in "0000:01:00.0".
std::optional<int64_t> freeBytes(const std::string& address);

}  // namespace layerlane::cuda::nvml
