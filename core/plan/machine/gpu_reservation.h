#pragma once

#include <array>
#include <cstdint>
#include <set>

namespace layerlane {

/// How a lane's allocator takes memory from its device.
enum class AllocatorKind : uint8_t {
    /// As much as each tensor needs: the CPU and simulated GPUs.
    Exact,
    /// LibTorch's default on CUDA: it cuts tensors from segments of fixed sizes, whose ends may go unused.
    Segments,
    /// LibTorch's expandable segments: tensors lie end to end, on pages that are mapped as needed.
    Pages,
};

/// Works out what LibTorch's CUDA allocator reserves for tensors that are made in turn and all kept.
class GpuReservation {
public:
    explicit GpuReservation(AllocatorKind kind) : kind_(kind) {}

    /// Returns the number of bytes by which this tensor makes the reservation grow. That is often 0.
    int64_t add(int64_t bytes);

    /// What is reserved beyond `working` bytes of tensors that come and go: the gaps that they leave, and
    /// segments that are partly filled.
    int64_t slackFor(int64_t working) const;

private:
    AllocatorKind kind_;
    /// The sizes of the unused ends of segments. Small and large tensors never share a segment.
    std::array<std::multiset<int64_t>, 2> unused_;
};

}  // namespace layerlane
