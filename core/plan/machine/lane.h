// Public header.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace layerlane {

/// A place where weights are kept: one GPU's memory, the CPU's memory, or the disk. A Lane that is not the
/// disk also names a device that computes. Lanes sort from fastest to slowest: the GPUs by number, the CPU,
/// the disk.
class Lane {
public:
    static constexpr int mostGpus = 64;

    /// The default lane is the CPU.
    Lane() = default;
    static Lane gpu(int index) { return Lane(index); }
    static Lane cpu() { return Lane(cpuRank); }
    static Lane disk() { return Lane(diskRank); }

    /// Reads "cpu", "disk", or a GPU as "0", "cuda:0" or "cuda", in any case. Returns nothing for other text.
    static std::optional<Lane> parse(std::string_view text);

    bool isGpu() const { return rank_ < cpuRank; }
    bool isCpu() const { return rank_ == cpuRank; }
    bool isDisk() const { return rank_ == diskRank; }
    /// The GPU's number. It is meaningful only if isGpu().
    int gpuIndex() const { return rank_; }

    /// The lane's name in files and JSON: "0", "cpu" or "disk".
    std::string key() const;
    /// The lane's name for display: "GPU 0", "CPU" or "Disk".
    std::string label() const;

    auto operator<=>(const Lane&) const = default;

private:
    static constexpr int cpuRank = 1 << 30;
    static constexpr int diskRank = cpuRank + 1;

    explicit Lane(int rank) : rank_(rank) {}

    int rank_ = cpuRank;
};

}  // namespace layerlane
