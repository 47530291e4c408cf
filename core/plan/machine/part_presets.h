#pragma once

#include <span>
#include <string_view>

#include "core/plan/machine/machine_description.h"

namespace layerlane {

/// A Computer is a GPU and a CPU that share one memory.
enum class PartKind : uint8_t { Ram, Cpu, Disk, Computer };

/// Each has only the figures that belong to its kind.
std::span<const DescribedDevice> partPresets(PartKind kind);

/// The one that has that name, or whose name ends so, in any case and spacing. Null if there is none.
const DescribedDevice* findPart(PartKind kind, std::string_view name);

/// Gives the machine that part, in place of any earlier one. The CPU may be left without a memory.
void fitPart(MachineDescription& machine, PartKind kind, const DescribedDevice& part);

}  // namespace layerlane
