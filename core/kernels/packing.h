#pragma once

#include <atomic>
#include <cstdint>

#include "core/kernels/weight_rows.h"

namespace layerlane {

/// Packs a bfloat16 matrix on the CPU, a slice of rows at a time; see codecs/packed.h.
class Packer {
public:
    /// The shape must be one that canEncode() accepts.
    Packer(int64_t outputs, int64_t inputs);

    /// Packs `slice` into as many contiguous rows of `target`. Gives false if the matrix has turned out to
    /// have more exceptions than there is room for, and so cannot be packed.
    bool add(const at::Tensor& slice, const at::Tensor& target);
    /// WeightRows::sides for the rows so far.
    const at::Tensor& sides() const { return exceptions_; }

private:
    void packRow(const uint16_t* weights, uint8_t* row);

    int64_t inputs_;
    int64_t room_;
    at::Tensor exceptions_;
    std::atomic<int64_t> taken_ = 0;
};

}  // namespace layerlane
