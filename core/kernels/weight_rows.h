#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "core/base/encoding.h"
#include "core/base/precision.h"
#include "core/kernels/codecs/grouped.h"
#include "core/kernels/cpu/simd.h"

namespace layerlane {

/// Some or all rows of a weight, in the form that its lane stores them in. Copies share their tensors.
struct WeightRows {
    /// If it is not encoded, the weight itself, or rows of it. Otherwise rows of its plane of values: numbers
    /// of the codec's type if it has one for each weight, and bytes if not.
    at::Tensor values;
    /// The bytes of the whole matrix's side planes, as EncodingLayout arranges them. Undefined if it has
    /// none.
    at::Tensor sides;
    Encoding encoding;
    /// For an encoded matrix: its whole shape, and the row of its plane of values at which these start.
    int64_t outputs = 0;
    int64_t inputs = 0;
    int64_t firstRow = 0;

    /// Allocates an uninitialised weight of that shape on `device`. `dtype` counts only if it is not encoded.
    static WeightRows empty(c10::IntArrayRef shape, at::ScalarType dtype, const Encoding& encoding,
                            c10::Device device);
    /// Encodes the CPU matrix `values` as a stored precision does. Each row is converted on its own, so
    /// converting slices gives the same numbers as converting the whole.
    static WeightRows reduced(const at::Tensor& values, Precision precision);
    /// The same for an encoding that a precision or a stand-in has.
    static WeightRows reduced(const at::Tensor& values, const Encoding& encoding);

    /// A view of `count` rows of `values`, starting at row `first`.
    WeightRows narrow(int64_t first, int64_t count) const;
    /// A copy of the rows that the one-dimensional `indices` name. Each row's scale, if it has one, must be
    /// its own.
    WeightRows select(const at::Tensor& indices) const;
    /// The true values in `dtype`, as [rows(), columns()]. If there is nothing to convert, this is `values`
    /// itself and not a copy.
    at::Tensor widened(at::ScalarType dtype) const;

    /// The shape of what these rows decode to. It is that of the transpose, if that is what is stored.
    int64_t rows() const { return values.size(0) * rowsInEach(); }
    int64_t columns() const;
    /// How many of those rows each row of `values` holds.
    int64_t rowsInEach() const { return encoding.codec == Codec::Gptq ? 32 / encoding.bits : 1; }

    /// The encoding, or for a matrix that has none, one that stands for its dtype.
    Encoding format() const;
    /// A view for the decoders. `values` must be contiguous, and these rows must outlive the view.
    codec::Matrix planes() const;
};

/// The element type of WeightRows::values, for an encoded matrix.
at::ScalarType valueTypeOf(Codec codec);
/// Throws c10::Error for a type that no kernel takes.
Codec codecOf(at::ScalarType dtype);

/// A view of `tensor` for the SIMD loops. It must be a two-dimensional CPU tensor with contiguous rows, and
/// must outlive the view.
simd::Matrix asMatrix(const at::Tensor& tensor);

}  // namespace layerlane
