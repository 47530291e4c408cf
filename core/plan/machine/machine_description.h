#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/machine/added_host.h"
#include "core/plan/machine/rates.h"

namespace layerlane {

/// A GPU or a CPU by its peak figures, in the units of a datasheet.
struct DescribedDevice {
    /// The name of the preset that it came from; empty if it has none, or if any figure has been changed.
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
    /// As Rates::llamaCppBytesPerSecond. Unlike the others, it is no peak.
    double llamaCppGigabytesPerSecond = 0;

    bool operator==(const DescribedDevice&) const = default;

    /// The rates that real work reaches, which are well below the peaks. Figures that are 0 are taken from
    /// `typical`.
    Rates rates(const Rates& typical) const;
};

std::span<const DescribedDevice> gpuPresets();
/// Reads an object with a device under each preset's name. A device need not have a memory.
std::vector<DescribedDevice> readPresets(const JsonView& view);

struct DescribedHosts;

/// A computer to plan for, which need not be at hand; docs/planning.md describes its file. Figures that it
/// leaves out for the CPU and the disk are taken from this computer.
struct MachineDescription {
    std::string name;
    std::vector<DescribedDevice> gpus;
    std::optional<DescribedDevice> cpu;
    std::optional<double> diskGigabytesPerSecond;
    /// The computers beside it.
    std::vector<DescribedHosts> others;

    Json toJson() const;
    static MachineDescription fromJson(const JsonView& view);
    /// Like fromJson(), but for a file that a person wrote: it also refuses unknown keys, and small sizes
    /// without a unit.
    static MachineDescription fromWritten(const JsonView& view);

    /// Reads a list of parts, such as "2x RTX 3090" or "a 4090 with 64 GB of DDR5, 7950X, NVMe". It may
    /// start with a number of like computers, as in "16 computers with 128 GB, 10 GbE". Throws InputError.
    static MachineDescription fromWords(const std::string& text);
    /// Reads the argument of --machine, which is a machine's file or such a list. Returns the description's
    /// JSON, or throws InputError.
    static Json fromArgument(const std::string& text);
};

/// Some like computers beside a described one.
struct DescribedHosts {
    /// Its name is theirs, with a number after it if there are several.
    MachineDescription computer;
    int count = 1;
    /// Of the link to each; 0 where that of Gigabit Ethernet is to be taken.
    double gigabitsPerSecond = 0;
    double delayMilliseconds = 0;

    std::vector<Host> hosts() const;
    LinkRates link() const;
};

/// Reads a size that is a number of bytes, or text such as "8GiB". Throws InputError.
int64_t readSize(const JsonView& view);

}  // namespace layerlane
