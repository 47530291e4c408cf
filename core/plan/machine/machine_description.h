#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/machine/rates.h"

namespace layerlane {

/// A GPU or a CPU by its peak figures, in the units of a datasheet.
struct DescribedDevice {
    /// Set while all its figures are that preset's.
    std::string preset;
    std::string name;
    int64_t memory = 0;
    double gigabytesPerSecond = 0;
    double teraflops = 0;
    double halfTeraflops = 0;
    /// Of a GPU's link to the host.
    double linkGigabytesPerSecond = 0;
    /// 0 where it is the same as `halfTeraflops`.
    double bfloat16Teraflops = 0;
    /// Whether a GPU's memory is a part of the CPU's, as an integrated one's is.
    bool sharesCpuMemory = false;

    bool operator==(const DescribedDevice&) const = default;

    /// What programs get out of it, which is well short of its peaks.
    Rates rates(const Rates& typical) const;
};

std::span<const DescribedDevice> gpuPresets();

/// Hardware that need not be at hand; docs/planning.md describes its file. What it leaves out of the CPU and
/// the disk is this computer's.
struct MachineDescription {
    std::string name;
    std::vector<DescribedDevice> gpus;
    std::optional<DescribedDevice> cpu;
    std::optional<double> diskGigabytesPerSecond;

    Json toJson() const;
    static MachineDescription fromJson(const JsonView& view);
    /// The same for what a person wrote: unknown keys and sizes without a unit are refused.
    static MachineDescription fromWritten(const JsonView& view);

    /// The JSON of a machine's file, checked, or of presets such as "rtx-4090,rtx-3060" or "2x RTX 3090".
    static Json fromArgument(const std::string& text);
};

/// Bytes, or text such as "8GiB".
int64_t readSize(const JsonView& view);

}  // namespace layerlane
