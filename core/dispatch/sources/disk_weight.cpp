#include "core/dispatch/sources/disk_weight.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/dtypes.h"
#include "core/plan/stored_form.h"

namespace layerlane {

at::Tensor asRows(const at::Tensor& tensor) {
    return tensor.dim() == 2 ? tensor : tensor.view(-1);
}

DiskWeight::DiskWeight(std::shared_ptr<const WeightSource> source, std::string name, const at::Tensor& like)
    : source_(std::move(source)),
      name_(std::move(name)),
      like_(at::empty(like.sizes(), like.options().device(at::kMeta))),
      location_(source_->locate(name_)) {
    const auto suits = [&] {
        const at::ScalarType stored = toScalarType(location_->dtype);
        return location_->shape == like.sizes() && like.numel() > 0 &&
               (stored == like.scalar_type() || (c10::isFloatingType(stored) && like.is_floating_point()));
    };
    if (location_ && (location_->isQuantised() || !suits())) location_.reset();
    countRows();
}

DiskWeight::DiskWeight(const TensorLocation& location, int64_t cutWidth)
    : like_(at::empty(location.shape, at::device(at::kMeta).dtype(toScalarType(location.dtype)))),
      location_(std::make_shared<const TensorLocation>(location)) {
    countRows();
    if (cutWidth > 0) sliceRows_ = layerlane::sliceRows(cutWidth);
}

void DiskWeight::countRows() {
    rows_ = like_.dim() == 2 ? like_.size(0) : like_.numel();
    sliceRows_ = location_ ? layerlane::sliceRows(like_.numel() / rows_) : std::max<int64_t>(rows_, 1);
}

int64_t DiskWeight::bytesOf(int64_t rows) const {
    return location_ ? location_->bytes / rows_ * rows : source_->bytesOnDisk(name_);
}

TensorLocation DiskWeight::locationOf(int64_t firstRow, int64_t rows) const {
    std::vector<int64_t> shape{rows};
    if (like_.dim() == 2) shape.push_back(like_.size(1));
    return {location_->dtype, std::move(shape), location_->file, location_->offset + bytesOf(firstRow),
            bytesOf(rows)};
}

at::Tensor DiskWeight::readSlice(int64_t firstRow) const {
    if (!location_) return asRows(readWhole().contiguous());
    return readTensor(locationOf(firstRow, std::min(sliceRows_, rows_ - firstRow)));
}

void DiskWeight::forEachSlice(const Visit& visit) const {
    for (int64_t row = 0; row < rows_; row += sliceRows_) visit(row, readSlice(row));
}

at::Tensor DiskWeight::readWhole() const {
    if (location_) return readTensor(*location_, like_.scalar_type());
    at::Tensor tensor = source_->read(name_);
    if (tensor.sizes() == like_.sizes() && tensor.scalar_type() == like_.scalar_type()) return tensor;
    throw InputError(concat("The weight ", inQuotes(name_), " is ", c10::toString(like_.scalar_type()), " ",
                            formatShape(like_.sizes().vec()), " but was given ",
                            c10::toString(tensor.scalar_type()), " ", formatShape(tensor.sizes().vec()),
                            ". Use the weights that belong to this model."));
}

at::Tensor DiskWeight::gather(const at::Tensor& indices, int64_t& bytesRead) const {
    if (!location_) {
        bytesRead += bytesOf(rows_);
        return readSlice(0).index_select(0, indices);
    }
    const at::Tensor wanted = indices.to(at::kLong).contiguous();
    const auto* const rowAt = wanted.const_data_ptr<int64_t>();
    std::vector<int64_t> order(static_cast<size_t>(wanted.numel()));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t position) { return rowAt[position]; });

    at::Tensor gathered = at::empty(locationOf(0, wanted.numel()).shape, toScalarType(location_->dtype));
    const auto rowBytes = static_cast<size_t>(bytesOf(1));
    const auto memoryAt = [&](int64_t position) {
        return static_cast<std::byte*>(gathered.data_ptr()) + position * rowBytes;
    };
    for (size_t turn = 0; turn < order.size(); ++turn) {
        const int64_t row = rowAt[order[turn]];
        TORCH_CHECK_INDEX(row >= 0 && row < rows_, "index out of range in self");
        if (turn > 0 && row == rowAt[order[turn - 1]]) {
            std::memcpy(memoryAt(order[turn]), memoryAt(order[turn - 1]), rowBytes);
        } else {
            location_->file->read(location_->offset + bytesOf(row), {memoryAt(order[turn]), rowBytes});
            bytesRead += bytesOf(1);
        }
    }
    return gathered;
}

}  // namespace layerlane
