// Public header.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/plan/machine/host.h"

namespace layerlane {

/// A place where weights are kept: one GPU's memory, the CPU's memory, or the disk, of one computer. A Lane
/// that is not a disk also names a device that computes. Lanes sort by computer, and then from fastest to
/// slowest: the GPUs by number, the CPU, the disk.
class Lane {
public:
    static constexpr int mostGpus = 64;

    /// The default lane is the CPU. This and the next three are lanes of this computer.
    Lane() = default;
    static Lane gpu(int index) { return Lane(std::clamp(index, -1, cpuRank - 1)); }
    static Lane cpu() { return Lane(cpuRank); }
    static Lane disk() { return Lane(diskRank); }

    /// Reads "cpu", "disk", or a GPU as "0", "cuda:0" or "cuda", in any case. Another computer's lane has its
    /// name first, as in "attic/cpu". Returns nothing for other text.
    static std::optional<Lane> parse(std::string_view text);

    Host host() const { return host_; }
    /// The same lane of that computer.
    Lane on(Host host) const {
        Lane lane = *this;
        lane.host_ = host;
        return lane;
    }

    bool isGpu() const { return rank_ < cpuRank; }
    bool isCpu() const { return rank_ == cpuRank; }
    bool isDisk() const { return rank_ == diskRank; }
    /// The GPU's number. It is meaningful only if isGpu().
    int gpuIndex() const { return rank_; }

    /// The lane's name in files and JSON: "0", "cpu", "disk" or "attic/cpu".
    std::string key() const;
    /// The lane's name for display: "GPU 0", "CPU", "Disk" or "attic CPU".
    std::string label() const;

    auto operator<=>(const Lane&) const = default;

private:
    static constexpr int cpuRank = INT16_MAX - 1;
    static constexpr int diskRank = cpuRank + 1;

    explicit Lane(int rank) : rank_(static_cast<int16_t>(rank)) {}

    Host host_;
    int16_t rank_ = cpuRank;
};

}  // namespace layerlane
