#pragma once

#include <vector>

#include "core/dispatch/streaming/prefetcher.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {

/// Calls `visit` on each slice of `weight`. Reads through `prefetcher`, or if that is null, through the page
/// cache on this thread.
void visitSlices(const DiskWeight& weight, Prefetcher* prefetcher, const DiskWeight::Visit& visit);

/// The planes of an encoded matrix, where they lie on disk. Its functions are those of DiskRows.
class EncodedFile {
public:
    /// `matrix` must have an encoding.
    explicit EncodedFile(const TensorLocation& matrix);

    void announceTo(Prefetcher& prefetcher) const;
    /// The side planes are read whole, before the first slice.
    void forEachSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const;
    WeightRows gather(const at::Tensor& indices, int64_t& bytesRead) const;

private:
    struct Side {
        /// As rows of bytes.
        DiskWeight plane;
        /// Its place in WeightRows::sides.
        int64_t offset;
    };

    at::Tensor readSides(Prefetcher* prefetcher) const;

    /// Its shapes, on the meta device.
    WeightRows like_;
    DiskWeight values_;
    std::vector<Side> sides_;
};

}  // namespace layerlane
