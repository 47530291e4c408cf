#pragma once

#include <memory>

#include "core/checkpoint/formats/tensor_cache.h"
#include "core/dispatch/streaming/prefetcher.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {

/// A weight on disk, read in the form that a placement asks for. The answer is the same whether that form is
/// made on each read or lies ready in a cache.
class DiskRows {
public:
    DiskRows(DiskWeight original, Precision precision)
        : original_(std::move(original)), precision_(precision) {}

    const DiskWeight& original() const { return original_; }
    Precision precision() const { return precision_; }

    /// From now on reads the reduced form from the cache, writing it there first if need be. Throws Error if
    /// the cache cannot take it.
    void useCache(TensorCache& cache);

    void announceTo(Prefetcher& prefetcher) const;
    /// Through the prefetcher, or through the page cache on this thread if it is null.
    void forEachSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const;
    /// A copy on `device`, in the weight's own shape.
    WeightRows read(Prefetcher* prefetcher, c10::Device device) const;
    WeightRows gather(const at::Tensor& indices, int64_t& bytesRead) const;

private:
    WeightRows converted(const at::Tensor& slice) const;

    DiskWeight original_;
    Precision precision_;
    std::optional<DiskWeight> cachedValues_;
    std::optional<DiskWeight> cachedScales_;
};

}  // namespace layerlane
