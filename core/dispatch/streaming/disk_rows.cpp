#include "core/dispatch/streaming/disk_rows.h"

#include <ATen/ATen.h>

#include "core/base/encoding_layout.h"
#include "core/base/strings.h"
#include "core/device/host_allocator.h"
#include "core/device/memory.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/kernels/packing.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

/// Part of each cached weight's key. Raise it when WeightRows::reduced() changes.
constexpr int conversionVersion = 1;

}  // namespace

DiskRows::DiskRows(const std::shared_ptr<const WeightSource>& source, const std::string& name,
                   const Weight& weight, Precision precision)
    : original_(source, name, weight.peek()),
      precision_(precision),
      encoding_(precision == Precision::Model ? weight.encoding()
                                              : encodingFor(precision, weight.peek().size(1))),
      location_(weight.encoding() || original_.location() != nullptr ? source->locate(name) : nullptr) {
    if (weight.encoding()) encoded_.emplace(*location_);
}

WeightRows DiskRows::emptyOn(c10::Device device) const {
    return WeightRows::empty(original_.like().sizes(), original_.like().scalar_type(), encoding_, device);
}

void DiskRows::useCache(TensorCache& cache) {
    if (!location_ || precision_ == Precision::Model) return;
    const EncodingLayout layout(encoding_, location_->shape[0], location_->shape[1]);
    at::Tensor scales;
    std::vector<TensorToWrite> tensors{
        {"values", layout.values.dtype, layout.values.shape, [&](AtomicFile& file) {
             forEachConvertedSlice(nullptr, [&](int64_t /*row*/, const WeightRows& slice) {
                 writeTensor(file, slice.values);
                 scales = slice.sides;
             });
         }}};
    if (!layout.sides.empty())
        tensors.push_back({"scales", toDType(at::kFloat), {location_->shape[0]}, [&](AtomicFile& file) {
                               writeTensor(file, scales);
                           }});
    readFromCache(cache, nameOf(precision_), encoding_, std::move(tensors));
}

void DiskRows::usePackedCopy(TensorCache& cache) {
    if (!location_) return;
    struct CannotBePacked : std::exception {};
    const EncodingLayout layout(packedEncoding, location_->shape[0], location_->shape[1]);
    Packer packer(location_->shape[0], location_->shape[1]);
    const auto writeRows = [&](AtomicFile& file) {
        forEachConvertedSlice(nullptr, [&](int64_t /*row*/, const WeightRows& slice) {
            const at::Tensor packed = at::empty({slice.rows(), layout.values.shape[1]}, at::kByte);
            if (!packer.add(slice.values, packed)) throw CannotBePacked();
            writeTensor(file, packed);
        });
    };
    const Plane& exceptions = layout.sides.front();
    try {
        readFromCache(cache, "packed", packedEncoding,
                      {{"values", layout.values.dtype, layout.values.shape, writeRows},
                       {"exceptions", exceptions.dtype, exceptions.shape,
                        [&](AtomicFile& file) { writeTensor(file, packer.sides()); }}});
    } catch (const CannotBePacked&) {
        return;
    }
    encoding_ = packedEncoding;
}

void DiskRows::readFromCache(TensorCache& cache, std::string_view form, const Encoding& encoding,
                             std::vector<TensorToWrite> tensors) {
    const std::string key =
        concat(conversionVersion, " ", location_->file->identity(), " ", location_->offset, " ",
               location_->dtype.name, " ", toDType(original_.like().scalar_type()).name, " ", form);
    const std::vector<TensorLocation> planes = cache.fetch(key, std::move(tensors));
    // Nobody can ask for it again.
    if (location_->file->isDeleted()) cache.remove(key);
    TensorLocation matrix = planes.front();
    matrix.shape = location_->shape;
    matrix.encoding = encoding;
    matrix.sidePlanes = std::make_shared<const std::vector<TensorLocation>>(planes.begin() + 1, planes.end());
    cached_.emplace(matrix);
}

WeightRows DiskRows::converted(const WeightRows& slice) const {
    if (encoded_ && precision_ == Precision::Model) return slice;
    const HostUseScope notActivations(HostUse::SetAside);
    return WeightRows::reduced(slice.widened(encoded_ ? at::kFloat : original_.like().scalar_type()),
                               precision_);
}

void DiskRows::announceTo(Prefetcher& prefetcher) const {
    if (const std::optional<EncodedFile>& file = cached_ ? cached_ : encoded_) {
        file->announceTo(prefetcher);
    } else {
        prefetcher.expect(original_);
    }
}

void DiskRows::forEachOriginalSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const {
    if (encoded_) return encoded_->forEachSlice(prefetcher, visit);
    visitSlices(original_, prefetcher, [&](int64_t row, const at::Tensor& slice) { visit(row, {slice}); });
}

void DiskRows::forEachConvertedSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const {
    const bool makesScales = precision_ != Precision::Model && encoding_.scales != ScaleType::None;
    at::Tensor scales;
    if (makesScales) setAside(at::kCPU, [&] { scales = at::empty({original_.rows()}, at::kFloat); });
    forEachOriginalSlice(prefetcher, [&](int64_t row, const WeightRows& original) {
        WeightRows slice = converted(original);
        if (makesScales) {
            scales.narrow(0, row, slice.rows()).copy_(slice.sides.view(at::kFloat));
            slice = {slice.values, scales.view(at::kByte), encoding_, original_.rows(), slice.inputs, row};
        }
        visit(row, slice);
    });
}

void DiskRows::forEachSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const {
    if (cached_) return cached_->forEachSlice(prefetcher, visit);
    forEachConvertedSlice(prefetcher, visit);
}

WeightRows DiskRows::read(Prefetcher* prefetcher, c10::Device device) const {
    if (prefetcher == nullptr && device.is_cpu() && !encoding_) return {original_.readWhole()};
    WeightRows whole;
    setAside(device, [&] { whole = emptyOn(device); });
    readInto(whole, prefetcher);
    return whole;
}

void DiskRows::readInto(const WeightRows& whole, Prefetcher* prefetcher) const {
    const at::Tensor values = asRows(whole.values);
    forEachSlice(prefetcher, [&](int64_t row, const WeightRows& slice) {
        values.narrow(0, row, slice.values.size(0)).copy_(slice.values);
        if (slice.sides.defined() && row + slice.values.size(0) == values.size(0))
            whole.sides.copy_(slice.sides);
    });
}

WeightRows DiskRows::gather(const at::Tensor& indices, int64_t& bytesRead) const {
    if (cached_) return cached_->gather(indices, bytesRead);
    if (encoded_ && precision_ == Precision::Model) return encoded_->gather(indices, bytesRead);
    return WeightRows::reduced(encoded_
                                   ? encoded_->gather(indices, bytesRead).widened(at::kFloat)
                                   : original_.gather(indices, bytesRead).to(original_.like().scalar_type()),
                               precision_);
}

}  // namespace layerlane
