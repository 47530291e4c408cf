#pragma once

#include "core/kernels/cuda/source/numbers.h"

// The product of a matrix with a few tokens. Each weight is read once, as it is stored, and decoded in
// registers. A warp takes two rows, and its threads take the packs of a row in turn. The order of the sums
// depends on the width alone, so a token's result is the same in any batch and at any address.
namespace layerlane::gpu {

/// A thread asks for this many packs of each row before it uses the first, which keeps the memory busy.
constexpr int packsInFlight = 4;
constexpr int warpColumns = warpThreads * packElements;

template <typename Item>
using ForEachRow = Array<Item, rowsPerWarp>;
using Sums = Array<ForEachRow<float>, mostTokens>;

inline int lesser(int first, int second) {
    return first < second ? first : second;
}

/// Adds the products of the packs that start at `column`. `packs` has them already, if they are read in
/// words.
LAYERLANE_INLINE void addPacks(const Variant& variant, const ProductArguments& call,
                               const ForEachRow<int>& rows, int column, const ForEachRow<Packed>& packs,
                               Sums& sums) {
    const int width = call.matrix.columns;
    const bool isInWords = isReadInWords(variant.weights);
    const bool scalesPacks = isInWords && variant.weights.groupInputs > 0;
    ForEachRow<Floats> weights{};
    ForEachRow<float> scales{};
    LAYERLANE_UNROLL
    for (int r = 0; r < rowsPerWarp; ++r) {
        weights[r] = isInWords ? decode(variant.weights.codec, packs[r])
                               : codec::decodePack(variant.weights, call.matrix, rows[r], column);
        scales[r] = scalesPacks ? codec::scalingAt(variant.weights, call.matrix, rows[r], column).scale : 1;
    }
    LAYERLANE_UNROLL
    for (int token = 0; token < variant.tokens; ++token) {
        // Room that no token takes repeats the last one.
        const Index first = Index{lesser(token, call.tokens - 1)} * width + column;
        const Floats input = decode(
            variant.values, readPack(variant.values, call.input, first, variant.isAligned, width - column));
        LAYERLANE_UNROLL
        for (int r = 0; r < rowsPerWarp; ++r) {
            float sum = scalesPacks ? 0 : sums[token][r];
            LAYERLANE_UNROLL
            for (int i = 0; i < packElements; ++i) sum += weights[r][i] * input[i];
            sums[token][r] = scalesPacks ? sums[token][r] + sum * scales[r] : sum;
        }
    }
}

/// One thread's share of the products.
LAYERLANE_INLINE Sums sumsOfThread(const Variant& variant, const ProductArguments& call,
                                   const ForEachRow<int>& rows, int thread) {
    const int width = call.matrix.columns;
    Sums sums{};
    for (int start = thread * packElements; start < width; start += packsInFlight * warpColumns) {
        Array<ForEachRow<Packed>, packsInFlight> packs{};
        LAYERLANE_UNROLL
        for (int pack = 0; pack < packsInFlight; ++pack) {
            // Past the end of the row it reads the first pack again, so that no branch holds the reads apart.
            const int column = start + pack * warpColumns < width ? start + pack * warpColumns : start;
            LAYERLANE_UNROLL
            for (int r = 0; r < rowsPerWarp; ++r) {
                if (isReadInWords(variant.weights))
                    packs[pack][r] = readWeights(variant, call.matrix, rows[r], column);
            }
        }
        LAYERLANE_UNROLL
        for (int pack = 0; pack < packsInFlight; ++pack) {
            const int column = start + pack * warpColumns;
            if (column < width) addPacks(variant, call, rows, column, packs[pack], sums);
        }
    }
    return sums;
}

inline float sumOverWarp(float value) {
    LAYERLANE_UNROLL
    for (int partner = warpThreads / 2; partner > 0; partner /= 2) value += exchange(value, partner);
    return value;
}

LAYERLANE_INLINE void runKernel(const Variant& variant, const ProductArguments& call) {
    const codec::Matrix& matrix = call.matrix;
    const int thread = static_cast<int>(threadNumber() % warpThreads);
    const int firstRow = static_cast<int>(threadNumber() / warpThreads) * rowsPerWarp;
    if (firstRow >= matrix.rows) return;
    ForEachRow<int> rows{};
    LAYERLANE_UNROLL
    for (int r = 0; r < rowsPerWarp; ++r) rows[r] = lesser(firstRow + r, matrix.rows - 1);
    const Sums sums = sumsOfThread(variant, call, rows, thread);

    // Every thread learns every total, and keeps the one that it is to write.
    float own = 0;
    LAYERLANE_UNROLL
    for (int result = 0; result < variant.tokens * rowsPerWarp; ++result) {
        const float total = sumOverWarp(sums[result / rowsPerWarp][result % rowsPerWarp]);
        if (result == thread) own = total;
    }
    const int token = thread / rowsPerWarp;
    const int row = firstRow + thread % rowsPerWarp;
    if (token >= call.tokens || row >= matrix.rows) return;
    if (isReadInWords(variant.weights) && variant.weights.groupInputs == 0)
        own *= codec::scalingAt(variant.weights, matrix, row, 0).scale;
    if (call.bias != nullptr) own += read(variant.values, call.bias, row);
    write(variant.values, call.output, Index{token} * matrix.rows + row, own);
}

}  // namespace layerlane::gpu
