#pragma once

#include <cstdint>
#include <functional>

#include "core/kernels/weight_rows.h"

namespace layerlane {

/// A weight that is not simply a tensor where its module runs: it is kept in fewer bits, or somewhere else.
/// Everything that it takes and gives is on the module's device.
class StoredMatrix {
public:
    /// The rows are valid until it returns.
    using Visit = std::function<void(int64_t firstRow, const WeightRows& slice)>;

    StoredMatrix() = default;
    virtual ~StoredMatrix() = default;
    StoredMatrix(const StoredMatrix&) = delete;
    StoredMatrix& operator=(const StoredMatrix&) = delete;

    /// In order. A GPU gets it as one slice.
    virtual void forEachSlice(const Visit& visit) const = 0;
    /// `indices` has one dimension.
    virtual WeightRows gather(const at::Tensor& indices) const = 0;
    /// On its lane.
    virtual int64_t bytes() const = 0;
};

}  // namespace layerlane
