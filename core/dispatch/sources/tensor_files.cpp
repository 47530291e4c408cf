#include "core/dispatch/sources/tensor_files.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/nn/dtypes.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

std::span<std::byte> memoryOf(const at::Tensor& tensor) {
    return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

}  // namespace

at::Tensor readTensor(const TensorLocation& location, at::ScalarType dtype) {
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
    return readTensor(location, toScalarType(location.dtype));
}

void writeTensor(AtomicFile& file, const at::Tensor& tensor) {
    const at::Tensor compact = tensor.cpu().contiguous();
    file.write(memoryOf(compact));
}

}  // namespace layerlane
