#pragma once

#include "core/device/gpu_backend.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {

/// A weight that stays in memory, on the CPU lane or a GPU lane. The modules that use it share ownership.
class ResidentRows {
public:
    ResidentRows() = default;
    ~ResidentRows() {
        if (pinnedBy_ != nullptr) pinnedBy_->unpin(rows.values.data_ptr());
    }
    ResidentRows(const ResidentRows&) = delete;
    ResidentRows& operator=(const ResidentRows&) = delete;

    /// Its values, whose tensors are undefined until it is loaded.
    WeightRows rows;
    /// For a matrix that was to be packed and could not be: how much more it takes than the plan counted, or
    /// whether there was no room for that and it is read from the disk instead.
    int64_t excessBytes = 0;
    bool staysOnDisk = false;

    /// Page-locks the values in place, so that a GPU can fetch them without a further copy in RAM. Returns
    /// false only if the system refuses; values under 1 MiB, or not contiguous, are left unpinned. `gpus`
    /// must outlive this object.
    bool pin(GpuBackend& gpus) {
        constexpr size_t smallest = 1 << 20;
        if (isPinned() || rows.values.nbytes() < smallest || !rows.values.is_contiguous()) return true;
        if (gpus.pin(rows.values.data_ptr(), rows.values.nbytes())) pinnedBy_ = &gpus;
        return isPinned();
    }
    bool isPinned() const { return pinnedBy_ != nullptr; }

private:
    GpuBackend* pinnedBy_ = nullptr;
};

}  // namespace layerlane
