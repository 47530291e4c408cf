#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "core/checkpoint/tensor_index.h"
#include "core/dispatch/sources/weight_source.h"

namespace layerlane {

/// A tensor that stays on disk and is read by rows. For a tensor that is not a matrix, each element counts as
/// a row.
class DiskWeight {
public:
    /// Receives consecutive rows, starting at `firstRow`, in the file's dtype. Their memory may be reused
    /// once it returns.
    using Visit = std::function<void(int64_t firstRow, const at::Tensor& slice)>;

    /// The tensor `name` of `source`. `like` gives the shape and dtype that the model wants; its values are
    /// not used.
    DiskWeight(std::shared_ptr<const WeightSource> source, std::string name, const at::Tensor& like);
    /// The tensor at `location`, in its stored shape and dtype. If `cutWidth` is given, it is cut into slices
    /// as a matrix of that width would be.
    explicit DiskWeight(const TensorLocation& location, int64_t cutWidth = 0);

    /// Where it lies in a file. Null if only its source can read it, in which case it is read as a single
    /// slice.
    const TensorLocation* location() const { return location_.get(); }
    /// A meta tensor with the shape and dtype that the model wants.
    const at::Tensor& like() const { return like_; }
    int64_t rows() const { return rows_; }
    /// The number of rows in each slice but the last.
    int64_t sliceRows() const { return sliceRows_; }
    /// The bytes that reading `rows` rows takes from the disk.
    int64_t bytesOf(int64_t rows) const;
    /// Where those rows lie in the file. Call it only if location() is not null.
    TensorLocation locationOf(int64_t firstRow, int64_t rows) const;

    // The functions below read through the page cache, on the calling thread, into CPU tensors.
    at::Tensor readSlice(int64_t firstRow) const;
    void forEachSlice(const Visit& visit) const;
    /// Reads the whole tensor, and converts it to the dtype of like().
    at::Tensor readWhole() const;
    /// Reads the rows that `indices` name, in the file's dtype, and adds the bytes read to `bytesRead`. A row
    /// that is named twice is read once.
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

/// Views a contiguous tensor as DiskWeight's rows: a matrix as it is, and anything else flattened.
at::Tensor asRows(const at::Tensor& tensor);

}  // namespace layerlane
