#include "core/dispatch/streaming/disk_rows.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/device/host_allocator.h"
#include "core/device/memory.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

/// Part of each cached weight's key. Raise it when Rows::reduced() changes.
constexpr int conversionVersion = 1;

void visitSlices(const DiskWeight& weight, Prefetcher* prefetcher, const DiskWeight::Visit& visit) {
    if (prefetcher != nullptr) {
        prefetcher->forEachSlice(weight, visit);
    } else {
        weight.forEachSlice(visit);
    }
}

}  // namespace

void DiskRows::useCache(TensorCache& cache) {
    const TensorLocation* source = original_.location();
    if (source == nullptr || precision_ == Precision::Model) return;
    const at::ScalarType dtype = original_.like().scalar_type();
    const std::string key = concat(conversionVersion, " ", source->file->identity(), " ", source->offset, " ",
                                   source->dtype.name, " ", toDType(dtype).name, " ", nameOf(precision_));
    const at::Tensor scales = at::empty({hasRowScales(precision_) ? original_.rows() : 0}, at::kFloat);
    std::vector<TensorToWrite> tensors{
        {"values", toDType(storageType(precision_, dtype)), source->shape, [&](AtomicFile& file) {
             original_.forEachSlice([&](int64_t row, const at::Tensor& slice) {
                 const WeightRows rows = converted(slice);
                 writeTensor(file, rows.values);
                 if (rows.scales.defined()) scales.narrow(0, row, slice.size(0)).copy_(rows.scales);
             });
         }}};
    if (hasRowScales(precision_)) {
        tensors.push_back({"scales", toDType(at::kFloat), {original_.rows()}, [&](AtomicFile& file) {
                               writeTensor(file, scales);
                           }});
    }
    const std::vector<TensorLocation> cached = cache.fetch(key, std::move(tensors));
    // Nobody can ask for it again.
    if (source->file->isDeleted()) cache.remove(key);
    cachedValues_.emplace(cached.front());
    if (hasRowScales(precision_)) cachedScales_.emplace(cached.back());
}

WeightRows DiskRows::converted(const at::Tensor& slice) const {
    const HostUseScope notActivations(HostUse::SetAside);
    return WeightRows::reduced(slice.to(original_.like().scalar_type()), precision_);
}

void DiskRows::announceTo(Prefetcher& prefetcher) const {
    if (cachedScales_) prefetcher.expect(*cachedScales_);
    prefetcher.expect(cachedValues_ ? *cachedValues_ : original_);
}

void DiskRows::forEachSlice(Prefetcher* prefetcher, const StoredMatrix::Visit& visit) const {
    if (!cachedValues_) {
        visitSlices(original_, prefetcher,
                    [&](int64_t row, const at::Tensor& slice) { visit(row, converted(slice)); });
        return;
    }
    at::Tensor scales;
    if (cachedScales_) {
        setAside(at::kCPU, [&] { scales = at::empty({original_.rows()}, at::kFloat); });
        visitSlices(*cachedScales_, prefetcher, [&](int64_t row, const at::Tensor& slice) {
            scales.narrow(0, row, slice.size(0)).copy_(slice);
        });
    }
    visitSlices(*cachedValues_, prefetcher, [&](int64_t row, const at::Tensor& slice) {
        visit(row, {slice, scales.defined() ? scales.narrow(0, row, slice.size(0)) : scales});
    });
}

WeightRows DiskRows::read(Prefetcher* prefetcher, c10::Device device) const {
    if (prefetcher == nullptr && device.is_cpu() && precision_ == Precision::Model)
        return {original_.readWhole()};
    WeightRows whole;
    const at::Tensor& like = original_.like();
    setAside(device,
             [&] { whole = WeightRows::empty(like.sizes(), like.scalar_type(), precision_, device); });
    const WeightRows rows{asRows(whole.values), whole.scales};
    forEachSlice(prefetcher, [&](int64_t row, const WeightRows& slice) {
        rows.narrow(row, slice.values.size(0)).copyFrom(slice);
    });
    return whole;
}

WeightRows DiskRows::gather(const at::Tensor& indices, int64_t& bytesRead) const {
    if (!cachedValues_)
        return WeightRows::reduced(original_.gather(indices, bytesRead).to(original_.like().scalar_type()),
                                   precision_);
    return {cachedValues_->gather(indices, bytesRead),
            cachedScales_ ? cachedScales_->gather(indices, bytesRead) : at::Tensor()};
}

}  // namespace layerlane
