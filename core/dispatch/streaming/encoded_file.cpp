#include "core/dispatch/streaming/encoded_file.h"

#include <ATen/ATen.h>

#include "core/base/encoding_costs.h"
#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/device/memory.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

/// The same bytes, as a plain matrix.
DiskWeight planeAs(const TensorLocation& plane, at::ScalarType type, int64_t rows, int64_t bytes,
                   int64_t cutWidth = 0) {
    // The kernels trust the encoding's sizes, and the openers have checked them.
    if (plane.bytes != bytes) refuseFile(*plane.file, "holds a quantised tensor of the wrong size");
    const auto columns = bytes / rows / static_cast<int64_t>(c10::elementSize(type));
    return DiskWeight(TensorLocation{toDType(type), {rows, columns}, plane.file, plane.offset, bytes},
                      cutWidth);
}

}  // namespace

void visitSlices(const DiskWeight& weight, Prefetcher* prefetcher, const DiskWeight::Visit& visit) {
    if (prefetcher != nullptr) {
        prefetcher->forEachSlice(weight, visit);
    } else {
        weight.forEachSlice(visit);
    }
}

EncodedFile::EncodedFile(const TensorLocation& matrix)
    : like_(WeightRows::empty(matrix.shape, at::kByte, matrix.encoding, at::kMeta)),
      values_(planeAs(matrix, like_.values.scalar_type(), like_.values.size(0),
                      static_cast<int64_t>(like_.values.nbytes()),
                      mayWidenForLibTorch(matrix.encoding) ? like_.inputs : 0)) {
    for (const Plane& plane : EncodingLayout(matrix.encoding, like_.outputs, like_.inputs).sides)
        sides_.push_back(
            {planeAs(matrix.sidePlanes->at(sides_.size()), at::kByte, plane.shape.front(), plane.bytes),
             plane.offset});
}

void EncodedFile::announceTo(Prefetcher& prefetcher) const {
    for (const Side& side : sides_) prefetcher.expect(side.plane);
    prefetcher.expect(values_);
}

at::Tensor EncodedFile::readSides(Prefetcher* prefetcher) const {
    at::Tensor bytes;
    if (!sides_.empty()) setAside(at::kCPU, [&] { bytes = at::empty(like_.sides.sizes(), at::kByte); });
    for (const Side& side : sides_) {
        visitSlices(side.plane, prefetcher, [&](int64_t row, const at::Tensor& slice) {
            bytes.narrow(0, side.offset + row * slice.size(1), slice.numel()).copy_(slice.view(-1));
        });
    }
    return bytes;
}

void EncodedFile::forEachSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const {
    const at::Tensor sides = readSides(prefetcher);
    visitSlices(values_, prefetcher, [&](int64_t row, const at::Tensor& slice) {
        visit(row, {slice, sides, like_.encoding, like_.outputs, like_.inputs, row});
    });
}

WeightRows EncodedFile::gather(const at::Tensor& indices, int64_t& bytesRead) const {
    const bool hasRowScales = like_.encoding.scales != ScaleType::None;
    return {values_.gather(indices, bytesRead),
            hasRowScales ? sides_.front().plane.gather(indices, bytesRead).view(-1) : readSides(nullptr),
            like_.encoding, indices.numel(), like_.inputs};
}

}  // namespace layerlane
