#include "core/kernels/weight_rows.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/encoding_layout.h"
#include "core/kernels/cpu/quantising.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/cpu/tile_decoding.h"
#include "core/kernels/cuda/gpu_product.h"

namespace layerlane {
namespace {

/// In the order of Codec's values, from Float32 on.
constexpr std::array numberTypes{at::kFloat, at::kBFloat16, at::kHalf, at::kChar, at::kFloat8_e4m3fn};

WeightRows withRowScales(const at::Tensor& values, const Encoding& encoding) {
    const double largest = encoding.codec == Codec::Int8 ? 127 : 448;
    const at::Tensor wide = values.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
    // A row that holds NaN or infinity gets that for its scale, and so stays as broken as it was.
    const at::Tensor scales =
        at::maximum(wide.amax(1), -wide.amin(1)).div_(largest).clamp_min_(std::numeric_limits<float>::min());
    wide.div_(scales.unsqueeze(1)).nan_to_num_();
    if (encoding.codec == Codec::Int8) wide.round_();
    return {wide.to(valueTypeOf(encoding.codec)), scales.view(at::kByte), encoding, values.size(0),
            values.size(1)};
}

WeightRows inBlocks(const at::Tensor& values, const Encoding& encoding) {
    const at::Tensor wide = values.to(at::kFloat).contiguous();
    WeightRows blocks = WeightRows::empty(values.sizes(), at::kByte, encoding, at::kCPU);
    auto* const bytes = static_cast<std::byte*>(blocks.values.mutable_data_ptr());
    constexpr int64_t operationsEach = 100;
    shareOut(wide.size(0), 1, operationsEach * wide.numel(), [&](int64_t row, int64_t /*one*/) {
        quantiseRow(encoding.codec, wide.const_data_ptr<float>() + row * wide.size(1), wide.size(1),
                    bytes + row * blocks.values.size(1));
    });
    return blocks;
}

/// The shape of the float32 tile that a thread decodes at a time.
constexpr int64_t decodedTileRows = 16;
constexpr int64_t decodedTileColumns = 256;

template <typename Number>
void decodeInto(const at::Tensor& output, const WeightRows& rows) {
    const codec::Matrix matrix = rows.planes();
    auto* const numbers = output.mutable_data_ptr<Number>();
    shareOut(matrix.rows, decodedTileRows, output.numel(), [&](int64_t first, int64_t count) {
        std::array<float, decodedTileRows * decodedTileColumns> tile;
        for (int64_t column = 0; column < matrix.columns; column += decodedTileColumns) {
            const int64_t columns = std::min(decodedTileColumns, matrix.columns - column);
            simd::decodeTile(rows.encoding, matrix, {first, count, column, columns},
                             {tile.data(), decodedTileColumns});
            for (int64_t row = 0; row < count; ++row)
                std::copy_n(&tile[row * decodedTileColumns], columns,
                            numbers + (first + row) * matrix.columns + column);
        }
    });
}

}  // namespace

at::ScalarType valueTypeOf(Codec codec) {
    return isOneNumberEach(codec) ? numberTypes.at(static_cast<size_t>(codec) - 1) : at::kByte;
}

Codec codecOf(at::ScalarType dtype) {
    const auto index = std::ranges::find(numberTypes, dtype) - numberTypes.begin();
    TORCH_CHECK(index < std::ssize(numberTypes), "No kernel takes ", dtype, ".");
    return static_cast<Codec>(index + 1);
}

WeightRows WeightRows::empty(c10::IntArrayRef shape, at::ScalarType dtype, const Encoding& encoding,
                             c10::Device device) {
    if (!encoding) return {at::empty(shape, at::device(device).dtype(dtype))};
    const EncodingLayout layout(encoding, shape[0], shape[1]);
    const int64_t rows = layout.values.shape[0];
    const int64_t columns =
        isOneNumberEach(encoding.codec) ? shape[1] : layout.values.bytes / std::max<int64_t>(rows, 1);
    return {at::empty({rows, columns}, at::device(device).dtype(valueTypeOf(encoding.codec))),
            layout.sides.empty() ? at::Tensor()
                                 : at::empty({layout.sideBytes}, at::device(device).dtype(at::kByte)),
            encoding, shape[0], shape[1]};
}

WeightRows WeightRows::reduced(const at::Tensor& values, Precision precision) {
    return reduced(values,
                   precision == Precision::Model ? Encoding() : encodingFor(precision, values.size(1)));
}

WeightRows WeightRows::reduced(const at::Tensor& values, const Encoding& encoding) {
    if (!encoding) return {values};
    if (isGgufBlocks(encoding.codec)) return inBlocks(values, encoding);
    if (encoding.scales != ScaleType::None) return withRowScales(values, encoding);
    return {values.to(valueTypeOf(encoding.codec)), {}, encoding, values.size(0), values.size(1)};
}

WeightRows WeightRows::narrow(int64_t first, int64_t count) const {
    return {values.narrow(0, first, count), sides, encoding, outputs, inputs, firstRow + first};
}

WeightRows WeightRows::select(const at::Tensor& indices) const {
    if (!encoding) return {values.index_select(0, indices)};
    // A packed row finds its own exceptions among those of the whole matrix.
    if (encoding == packedEncoding)
        return {values.index_select(0, indices), sides, encoding, outputs, inputs};
    // As bytes, since not every device indexes fp8.
    return {values.view(at::kByte).index_select(0, indices).view(values.scalar_type()),
            encoding.scales == ScaleType::None ? sides
                                               : sides.view({outputs, -1}).index_select(0, indices).view(-1),
            encoding, indices.numel(), inputs};
}

at::Tensor WeightRows::widened(at::ScalarType dtype) const {
    if (!encoding || (isOneNumberEach(encoding.codec) && !sides.defined())) return values.to(dtype);
    if (!values.is_cpu()) return gpu::compute(gpu::WideningCall{*this, dtype});
    at::Tensor output = at::empty({rows(), columns()}, dtype);
    if (dtype == at::kBFloat16) {
        decodeInto<at::BFloat16>(output, *this);
    } else if (dtype == at::kHalf) {
        decodeInto<at::Half>(output, *this);
    } else if (dtype == at::kFloat) {
        decodeInto<float>(output, *this);
    } else {
        decodeInto<double>(output, *this);
    }
    return output;
}

int64_t WeightRows::columns() const {
    if (!encoding) return values.size(1);
    return storesTranspose(encoding.codec) ? outputs : inputs;
}

Encoding WeightRows::format() const {
    return encoding ? encoding : Encoding{codecOf(values.scalar_type())};
}

codec::Matrix WeightRows::planes() const {
    codec::Matrix matrix{.rows = static_cast<int>(rows()),
                         .columns = static_cast<int>(columns()),
                         .firstRow = static_cast<int>(firstRow * rowsInEach()),
                         .allRows = static_cast<int>(storesTranspose(encoding.codec) ? inputs : outputs),
                         .scaleOffset = encoding.scaleOffset};
    matrix.planes[0] = static_cast<const codec::Byte*>(values.const_data_ptr());
    if (!sides.defined()) return matrix;
    for (const Plane& plane : EncodingLayout(encoding, outputs, inputs).sides)
        matrix.planes[static_cast<int>(plane.role)] = sides.const_data_ptr<uint8_t>() + plane.offset;
    return matrix;
}

simd::Matrix asMatrix(const at::Tensor& tensor) {
    TORCH_INTERNAL_ASSERT(tensor.stride(1) == 1 || tensor.size(1) == 1);
    return {tensor.const_data_ptr(), codecOf(tensor.scalar_type()), tensor.size(0), tensor.size(1),
            tensor.stride(0)};
}

}  // namespace layerlane
