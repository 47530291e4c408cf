#pragma once

#include <cstdint>

// Single-threaded loops, compiled for several instruction sets and chosen at run time. All sum in float32, in
// an order that depends on neither the addresses nor how the caller divides the work.
namespace layerlane::simd {

enum class Element : uint8_t { Float32, BFloat16, Float16, Int8, Float8 };

/// Rows of elements, `stride` elements apart.
struct Matrix {
    const void* data = nullptr;
    Element element = Element::Float32;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t stride = 0;

    Matrix part(int64_t firstRow, int64_t rowCount, int64_t firstColumn, int64_t columnCount) const {
        const bool narrow = element == Element::Int8 || element == Element::Float8;
        const int64_t bytes = narrow ? 1 : element == Element::Float32 ? 4 : 2;
        return {static_cast<const char*>(data) + (firstRow * stride + firstColumn) * bytes, element, rowCount,
                columnCount, stride};
    }
};

template <typename Float>
struct Strided {
    Float* data = nullptr;
    int64_t stride = 0;

    Float* operator[](int64_t row) const { return data + row * stride; }
};
using Input = Strided<const float>;
using Output = Strided<float>;

/// The most that panelWidth() is on any processor.
constexpr int64_t widestPanel = 32;
/// multiplyPanel() is fastest on a multiple of so many rows.
constexpr int64_t stripRows = 6;

/// out[t][r] = matrix[r] · in[t], for each of `count` inputs.
void dotRows(const Matrix& matrix, Input in, int64_t count, Output out);
/// out[t] += Σ in[t][r] × matrix[r], for each of `count` inputs.
void addRows(const Matrix& matrix, Input in, int64_t count, Output out);
void widen(const Matrix& matrix, Output out);

int64_t panelWidth();
/// out[rows][width] += in[rows][depth] × panel[depth][width], where width is panelWidth().
void multiplyPanel(Input in, int64_t rows, const float* panel, int64_t depth, Output out);

/// Replaces the values with their softmax.
void softmax(float* values, int64_t count);

}  // namespace layerlane::simd
