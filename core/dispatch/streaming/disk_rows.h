#pragma once

#include <memory>

#include "core/checkpoint/formats/tensor_cache.h"
#include "core/dispatch/streaming/prefetcher.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {

/// A weight on disk, read in the stored precision that its placement asks for. It is converted on each read,
/// or once into a cache after useCache(); the values are the same either way.
class DiskRows {
public:
    DiskRows(DiskWeight original, Precision precision)
        : original_(std::move(original)), precision_(precision) {}

    const DiskWeight& original() const { return original_; }
    Precision precision() const { return precision_; }

    /// Makes later reads come from a converted copy in `cache`, which is written now unless it exists. Throws
    /// Error if the cache cannot take it. Does nothing if there is no conversion, or the weight has no place
    /// in a file.
    void useCache(TensorCache& cache);

    /// Tells `prefetcher` that this weight will be read next; see Prefetcher::expect().
    void announceTo(Prefetcher& prefetcher) const;
    /// Calls `visit` on each slice of rows in order, on the CPU. Reads through `prefetcher`, or if that is
    /// null, through the page cache on this thread.
    void forEachSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const;
    /// Reads the whole weight into new tensors on `device`. `prefetcher` may be null, as above.
    WeightRows read(Prefetcher* prefetcher, c10::Device device) const;
    /// Reads only the rows that `indices` name, onto the CPU, and adds the bytes read to `bytesRead`.
    WeightRows gather(const at::Tensor& indices, int64_t& bytesRead) const;

private:
    WeightRows converted(const at::Tensor& slice) const;

    DiskWeight original_;
    Precision precision_;
    std::optional<DiskWeight> cachedValues_;
    std::optional<DiskWeight> cachedScales_;
};

}  // namespace layerlane
