#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "core/checkpoint/tensor_index.h"
#include "core/dispatch/sources/weight_source.h"

namespace layerlane {

/// A tensor that is not in memory, seen as rows: a matrix's own, or else single elements.
class DiskWeight {
public:
    /// The slice has the dtype that it is stored in, and is valid until the call returns.
    using Visit = std::function<void(int64_t firstRow, const at::Tensor& slice)>;

    /// `like` has the shape and dtype that the tensor is wanted in.
    DiskWeight(std::shared_ptr<const WeightSource> source, std::string name, const at::Tensor& like);
    explicit DiskWeight(const TensorLocation& location);

    /// Null if only its source can read it, which is then done in one slice.
    const TensorLocation* location() const { return location_.get(); }
    const at::Tensor& like() const { return like_; }
    int64_t rows() const { return rows_; }
    int64_t sliceRows() const { return sliceRows_; }
    /// What reading so many rows takes from the disk.
    int64_t bytesOf(int64_t rows) const;
    /// For a weight that has a location.
    TensorLocation locationOf(int64_t firstRow, int64_t rows) const;

    // These read through the page cache, on the calling thread.
    at::Tensor readSlice(int64_t firstRow) const;
    void forEachSlice(const Visit& visit) const;
    /// In the dtype wanted.
    at::Tensor readWhole() const;
    /// Reads each of the rows once, however often it is named. Adds what it read to `bytesRead`.
    at::Tensor gather(const at::Tensor& indices, int64_t& bytesRead) const;

private:
    void countRows();

    std::shared_ptr<const WeightSource> source_;
    std::string name_;
    at::Tensor like_;
    std::shared_ptr<const TensorLocation> location_;
    int64_t rows_ = 0;
    int64_t sliceRows_ = 0;
};

/// A contiguous tensor as DiskWeight sees it.
at::Tensor asRows(const at::Tensor& tensor);

}  // namespace layerlane
