#include "core/kernels/weight_rows.h"

#include <ATen/ATen.h>

#include <limits>

namespace layerlane {

at::ScalarType storageType(Precision precision, at::ScalarType dtype) {
    const std::array types{dtype, at::kBFloat16, at::kHalf, at::kFloat8_e4m3fn, at::kChar};
    return types.at(static_cast<size_t>(precision));
}

WeightRows WeightRows::empty(c10::IntArrayRef shape, at::ScalarType dtype, Precision precision,
                             c10::Device device) {
    return {
        at::empty(shape, at::device(device).dtype(storageType(precision, dtype))),
        hasRowScales(precision) ? at::empty({shape[0]}, at::device(device).dtype(at::kFloat)) : at::Tensor()};
}

WeightRows WeightRows::reduced(const at::Tensor& values, Precision precision) {
    const at::ScalarType type = storageType(precision, values.scalar_type());
    if (!hasRowScales(precision)) return {values.to(type)};
    const double largest = precision == Precision::Int8 ? 127 : 448;
    const at::Tensor wide = values.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
    // A row that holds NaN or infinity gets that for its scale, and so stays as broken as it was.
    const at::Tensor scales =
        at::maximum(wide.amax(1), -wide.amin(1)).div_(largest).clamp_min_(std::numeric_limits<float>::min());
    wide.div_(scales.unsqueeze(1)).nan_to_num_();
    if (precision == Precision::Int8) wide.round_();
    return {wide.to(type), scales};
}

WeightRows WeightRows::narrow(int64_t first, int64_t count) const {
    return {values.narrow(0, first, count), scales.defined() ? scales.narrow(0, first, count) : scales};
}

WeightRows WeightRows::select(const at::Tensor& indices) const {
    if (!scales.defined()) return {values.index_select(0, indices)};
    // As bytes, since not every device indexes fp8.
    return {values.view(at::kByte).index_select(0, indices).view(values.scalar_type()),
            scales.index_select(0, indices)};
}

void WeightRows::copyFrom(const WeightRows& other) const {
    values.copy_(other.values);
    if (scales.defined()) scales.copy_(other.scales);
}

at::Tensor WeightRows::widened(at::ScalarType dtype) const {
    return scales.defined() ? values.to(dtype).mul_(scales.unsqueeze(1)) : values.to(dtype);
}

simd::Matrix asMatrix(const at::Tensor& tensor) {
    constexpr std::array types{at::kFloat, at::kBFloat16, at::kHalf, at::kChar, at::kFloat8_e4m3fn};
    const auto index = std::ranges::find(types, tensor.scalar_type()) - types.begin();
    TORCH_INTERNAL_ASSERT(index < std::ssize(types) && (tensor.stride(1) == 1 || tensor.size(1) == 1));
    return {tensor.const_data_ptr(), static_cast<simd::Element>(index), tensor.size(0), tensor.size(1),
            tensor.stride(0)};
}

}  // namespace layerlane
