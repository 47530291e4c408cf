#pragma once

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/kernels/packing.h"

namespace layerlane::test {

inline WeightRows packedRows(const at::Tensor& weights) {
    WeightRows rows = WeightRows::empty(weights.sizes(), at::kBFloat16, packedEncoding, at::kCPU);
    Packer packer(weights.size(0), weights.size(1));
    if (!packer.add(weights, rows.values)) throw Error("The matrix does not pack.");
    rows.sides = packer.sides();
    return rows;
}

/// Normal weights, of which the first and last rows have more high bytes than a row's table holds.
inline at::Tensor weightsWithExceptions(int64_t rows, int64_t width) {
    const at::Tensor weights = at::randn({rows, width});
    for (const int64_t row : {int64_t{0}, rows - 1}) {
        for (int64_t rare = 0; rare < 8; ++rare)
            weights[row][(width - 1 + rare * 9) % width] =
                std::ldexp(rare % 2 == 0 ? 1.3 : -1.7, -20 - 3 * static_cast<int>(rare));
    }
    return weights.to(at::kBFloat16);
}

}  // namespace layerlane::test
