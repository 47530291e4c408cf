#include "core/kernels/rotation.h"

#include <ATen/ATen.h>

#include "core/kernels/block_steps.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/cpu/vector_steps.h"
#include "core/kernels/cuda/heads_call.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {

namespace {

/// For whole heads whose halves are partners.
at::Tensor rotateOnCpu(const RotationCall& call) {
    const at::Tensor& heads = call.heads;
    at::Tensor output = at::empty(heads.sizes(), heads.options());
    const int64_t tokens = heads.size(1);
    const int64_t count = heads.size(2);
    const int64_t size = heads.size(3);
    const int64_t bytes = heads.element_size();
    const Codec type = codecOf(heads.scalar_type());
    const auto* const from = static_cast<const std::byte*>(heads.const_data_ptr());
    auto* const to = static_cast<std::byte*>(output.mutable_data_ptr());
    shareOut(heads.size(0) * tokens, 16, heads.numel(), [&](int64_t first, int64_t rows) {
        for (int64_t row = first; row < first + rows; ++row) {
            const int64_t start = row / tokens * heads.stride(0) + row % tokens * heads.stride(1);
            const int64_t table = (call.cosines.size(0) > 1 ? row : row % tokens) * size * bytes;
            const auto* cosines = static_cast<const std::byte*>(call.cosines.const_data_ptr()) + table;
            const auto* sines = static_cast<const std::byte*>(call.sines.const_data_ptr()) + table;
            for (int64_t head = 0; head < count; ++head) {
                simd::rotateHalves({type, size / 2, from + (start + head * heads.stride(2)) * bytes,
                                    to + (row * count + head) * size * bytes},
                                   cosines, sines);
            }
        }
    });
    return output;
}

}  // namespace

bool RotationCall::suitsKernels() const {
    const at::ScalarType dtype = heads.scalar_type();
    const auto suits = [&](const at::Tensor& table) {
        return table.scalar_type() == dtype && table.is_contiguous() && table.size(1) == heads.size(1) &&
               (table.size(0) == 1 || table.size(0) == heads.size(0));
    };
    return !heads.is_meta() && !heads.requires_grad() && heads.numel() > 0 && dtype != at::kDouble &&
           heads.stride(3) == 1 && suits(cosines) && suits(sines) && cosines.size(3) % 2 == 0 &&
           cosines.size(3) <= heads.size(3);
}

at::Tensor RotationCall::result() const {
    if (!suitsKernels()) return plain();
    if (!heads.is_cpu()) return gpu::compute(gpu::HeadsCall{*this});
    const bool turnsHalves = !pairsNeighbours && cosines.size(3) == heads.size(3);
    return turnsHalves && suitsVectorSteps(heads, heads.size(3) / 2) ? rotateOnCpu(*this) : plain();
}

at::Tensor RotationCall::plain() const {
    const int64_t width = cosines.size(-1);
    if (width < heads.size(-1)) {
        return at::cat({RotationCall{heads.narrow(-1, 0, width), cosines, sines, pairsNeighbours}.plain(),
                        heads.slice(-1, width)},
                       -1);
    }
    const at::Tensor partners =
        pairsNeighbours
            ? at::stack({-heads.slice(-1, 1, width, 2), heads.slice(-1, 0, width, 2)}, -1).flatten(-2)
            : at::cat({-heads.slice(-1, width / 2), heads.slice(-1, 0, width / 2)}, -1);
    return (heads * cosines).add_(partners.mul_(sines));
}

}  // namespace layerlane
