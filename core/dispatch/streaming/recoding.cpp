#include "core/dispatch/streaming/recoding.h"

#include <ATen/ATen.h>

#include "core/kernels/packing.h"

namespace layerlane {

std::optional<WeightRows> readPacked(const DiskRows& matrix, Prefetcher* prefetcher, c10::Device device) {
    const at::Tensor& like = matrix.original().like();
    WeightRows packed = WeightRows::empty(like.sizes(), at::kByte, packedEncoding, device);
    Packer packer(packed.outputs, packed.inputs);
    bool hasRoom = true;
    matrix.forEachSlice(prefetcher, [&](int64_t row, const WeightRows& slice) {
        const at::Tensor target = packed.values.narrow(0, row, slice.rows());
        const at::Tensor onCpu = device.is_cpu() ? target : at::empty(target.sizes(), at::kByte);
        hasRoom = hasRoom && packer.add(slice.values, onCpu);
        if (!device.is_cpu()) target.copy_(onCpu);
    });
    if (!hasRoom) return std::nullopt;
    packed.sides.copy_(packer.sides());
    return packed;
}

WeightRows readReduced(const DiskRows& matrix, const Encoding& encoding, Prefetcher* prefetcher,
                       c10::Device device) {
    const WeightRows reduced =
        WeightRows::empty(matrix.original().like().sizes(), at::kByte, encoding, device);
    matrix.forEachSlice(prefetcher, [&](int64_t row, const WeightRows& slice) {
        reduced.values.narrow(0, row, slice.rows())
            .copy_(WeightRows::reduced(slice.widened(at::kFloat), encoding).values);
    });
    return reduced;
}

}  // namespace layerlane
