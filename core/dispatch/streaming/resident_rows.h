#pragma once

#include "core/device/gpu_backend.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {

/// A weight on the CPU lane or a GPU's, shared by the modules that use it.
class ResidentRows {
public:
    ResidentRows() = default;
    ~ResidentRows() {
        if (pinnedBy_ != nullptr) pinnedBy_->unpin(rows.values.data_ptr());
    }
    ResidentRows(const ResidentRows&) = delete;
    ResidentRows& operator=(const ResidentRows&) = delete;

    /// Undefined until it is loaded.
    WeightRows rows;

    /// Page-locks the values where they are, so that a GPU can fetch them with no copy in RAM. Small ones are
    /// not worth it. False if the system refuses.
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
