// Public header.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace layerlane {

/// A place for weights: a GPU, the CPU's memory, or the disk. Lanes sort in that order.
class Lane {
public:
    static constexpr int mostGpus = 64;

    /// The CPU.
    Lane() = default;
    static Lane gpu(int index) { return Lane(index); }
    static Lane cpu() { return Lane(cpuRank); }
    static Lane disk() { return Lane(diskRank); }

    /// Reads "cpu", "disk", "0" or "cuda:0".
    static std::optional<Lane> parse(std::string_view text);

    bool isGpu() const { return rank_ < cpuRank; }
    bool isCpu() const { return rank_ == cpuRank; }
    bool isDisk() const { return rank_ == diskRank; }
    int gpuIndex() const { return rank_; }

    /// As files spell it: "0", "cpu", "disk".
    std::string key() const;
    /// As people read it: "GPU 0", "CPU", "Disk".
    std::string label() const;

    auto operator<=>(const Lane&) const = default;

private:
    static constexpr int cpuRank = 1 << 30;
    static constexpr int diskRank = cpuRank + 1;

    explicit Lane(int rank) : rank_(rank) {}

    int rank_ = cpuRank;
};

}  // namespace layerlane
