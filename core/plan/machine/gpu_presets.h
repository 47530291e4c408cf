#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan/machine/machine_description.h"

namespace layerlane {

/// The preset that a name means, written as ours, as on the box or as nvidia-smi prints it: "rtx-4090",
/// "RTX 4090", "4090", "NVIDIA A100-SXM4-80GB". Throws InputError if it could be several, or is none.
const DescribedDevice& gpuPresetNamed(std::string_view name);

/// The presets' own names for a list of cards such as "2x RTX 3090, T4". Throws InputError likewise.
std::vector<std::string> gpuPresetsListed(std::string_view list);

}  // namespace layerlane
