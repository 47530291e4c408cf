#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/kernels/weight_rows.h"

namespace layerlane {

/// A weight matrix that a layer cannot use as a plain tensor, because it is kept in fewer bits, or on another
/// lane from which it is fetched in parts. All tensors that it takes and returns are on the device where the
/// layer runs.
class StoredMatrix {
public:
    /// Receives consecutive rows of the matrix, starting at `firstRow`. Their memory may be reused once it
    /// returns.
    using Visit = std::function<void(int64_t firstRow, const WeightRows& slice)>;

    StoredMatrix() = default;
    virtual ~StoredMatrix() = default;
    StoredMatrix(const StoredMatrix&) = delete;
    StoredMatrix& operator=(const StoredMatrix&) = delete;

    /// Calls `visit` on the whole matrix, slice by slice from the first row to the last, on this thread. On a
    /// GPU there is one slice, which holds all the rows.
    virtual void forEachSlice(const Visit& visit) const = 0;
    /// The whole matrix if it stays where its slices arrive; otherwise null.
    virtual const WeightRows* resident() const = 0;
    /// Fetches only the rows that the one-dimensional `indices` name, in that order.
    virtual WeightRows gather(const at::Tensor& indices) const = 0;
    /// The size of the matrix in bytes, in the form that its lane keeps.
    virtual int64_t bytes() const = 0;
    /// That form.
    virtual const Encoding& encoding() const = 0;
    /// Whether products with it must not round their inputs to 8 bits.
    virtual bool wantsExactProducts() const = 0;
    /// The same matrix for a GPU, if the plan has that do a product with so many tokens now; otherwise null.
    virtual std::unique_ptr<StoredMatrix> forGpu(int64_t tokens) const = 0;
    /// Where its slices arrive.
    virtual c10::Device device() const = 0;
};

}  // namespace layerlane
