#include "core/dispatch/sources/tensor_files.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/encoding_layout.h"
#include "core/base/tile_sizes.h"
#include "core/kernels/weight_rows.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

std::span<std::byte> memoryOf(const at::Tensor& tensor) {
    return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

at::Tensor readDecoded(const TensorLocation& location, at::ScalarType dtype) {
    const WeightRows rows = WeightRows::empty(location.shape, dtype, location.encoding, at::kCPU);
    location.file->read(location.offset, memoryOf(rows.values));
    const EncodingLayout layout(location.encoding, rows.outputs, rows.inputs);
    for (size_t index = 0; index < layout.sides.size(); ++index) {
        const TensorLocation& plane = location.sidePlanes->at(index);
        plane.file->read(plane.offset, memoryOf(rows.sides.narrow(0, layout.sides[index].offset,
                                                                  layout.sides[index].bytes)));
    }
    return storesTranspose(rows.encoding.codec) ? rows.widened(dtype).t().contiguous() : rows.widened(dtype);
}

}  // namespace

at::Tensor readTensor(const TensorLocation& location, at::ScalarType dtype) {
    if (location.isQuantised()) return readDecoded(location, dtype);
    const at::ScalarType stored = toScalarType(location.dtype);
    at::Tensor tensor = at::empty(location.shape, dtype);
    if (stored == dtype) {
        location.file->read(location.offset, memoryOf(tensor));
        return tensor;
    }
    const auto itemBytes = static_cast<int64_t>(c10::elementSize(stored));
    const at::Tensor flat = tensor.view(-1);
    const at::Tensor buffer = at::empty({std::min(flat.numel(), sliceElements / 4)}, stored);
    for (int64_t done = 0; done < flat.numel(); done += buffer.numel()) {
        const at::Tensor piece = buffer.slice(0, 0, flat.numel() - done);
        location.file->read(location.offset + done * itemBytes, memoryOf(piece));
        flat.narrow(0, done, piece.numel()).copy_(piece);
    }
    return tensor;
}

at::Tensor readTensor(const TensorLocation& location) {
    return readTensor(location, location.isQuantised() ? at::kFloat : toScalarType(location.dtype));
}

void writeTensor(AtomicFile& file, const at::Tensor& tensor) {
    const at::Tensor compact = tensor.cpu().contiguous();
    file.write(memoryOf(compact));
}

}  // namespace layerlane
