#pragma once

#include <cstdint>

#include "core/base/encoding.h"

// The CPU's inner loops. Each runs on the calling thread, is compiled for several instruction sets, and picks
// one at run time. All sum in float32, in an order that depends on neither the data's addresses nor how the
// caller divides the work. That is why a weight gives the same bits from RAM as from the disk.
namespace layerlane::simd {

enum class InstructionSet : uint8_t { Other, Avx2, Avx512 };

/// The one that these loops use on this processor.
InstructionSet instructionSet();

/// A read-only view of a matrix. Each row is contiguous, and starts `stride` elements after the previous one.
struct Matrix {
    const void* data = nullptr;
    /// One of those with one number for each weight.
    Codec element = Codec::Float32;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t stride = 0;

    /// A view of a rectangle of it. Bounds are not checked.
    Matrix part(int64_t firstRow, int64_t rowCount, int64_t firstColumn, int64_t columnCount) const {
        const int64_t bytes = blockOf(element).bytes;
        return {static_cast<const char*>(data) + (firstRow * stride + firstColumn) * bytes, element, rowCount,
                columnCount, stride};
    }
};

/// A view of float32 rows that start `stride` elements apart. The function that takes it says how many there
/// are.
template <typename Float>
struct Strided {
    Float* data = nullptr;
    int64_t stride = 0;

    Float* operator[](int64_t row) const { return data + row * stride; }
};
using Input = Strided<const float>;
using Output = Strided<float>;

/// The largest value that panelWidth() has on any processor.
constexpr int64_t widestPanel = 32;
/// multiplyPanel() is fastest if its number of rows is a multiple of this.
constexpr int64_t stripRows = 6;

/// Sets out[t][r] to the dot product of row r of `matrix` and in[t], for each t below `count`.
void dotRows(const Matrix& matrix, Input in, int64_t count, Output out);
/// Adds in[t][r] × (row r of `matrix`) to out[t], for every r and for each t below `count`.
void addRows(const Matrix& matrix, Input in, int64_t count, Output out);
/// Converts `matrix` to float32, and writes its row r to out[r].
void widen(const Matrix& matrix, Output out);
/// Rounds `count` values to the nearest numbers of `element`, which is Float32, BFloat16 or Float16.
void narrow(const float* values, int64_t count, Codec element, void* to);
/// Multiplies each of the `count` values by `factor`.
void multiplyBy(float factor, float* values, int64_t count);

/// The number of columns in a panel on this processor, which is two vectors of floats.
int64_t panelWidth();
/// Computes out += in × panel. `in` is [rows, depth], `panel` is a contiguous [depth, panelWidth()], and
/// `out` is [rows, panelWidth()].
void multiplyPanel(Input in, int64_t rows, const float* panel, int64_t depth, Output out);

}  // namespace layerlane::simd
