#pragma once

#include "core/kernels/cuda/source/weights.h"

// The product of a matrix with a few tokens. Each weight is read once, as it is stored, and decoded in
// registers. The order of the sums depends on the shape and the encoding alone, so a token's result is the
// same in any batch, at any address, and in every kernel that uses this.
namespace layerlane::gpu {

/// A thread's place in a launch that goes through all the outputs once for each group.
struct Tile {
    int thread;
    int group;
    int firstOutput;
    /// The result that this thread gets. The token is counted from the tile's first.
    int output;
    int token;
};

inline Tile tileOf(const Variant& variant, int outputs) {
    const int thread = threadAmong(tileThreads(variant));
    const int number = runOf(tileThreads(variant));
    const int tiles = dividedUp(outputs, tileOutputs(variant));
    const int first = number % tiles * tileOutputs(variant);
    return {thread, number / tiles, first, first + thread % tileOutputs(variant),
            thread / tileOutputs(variant)};
}

/// Contiguous vectors. Room that no token takes repeats the last one.
struct Inputs {
    const void* numbers;
    int width;
    int firstToken;
    int tokens;

    Index startOf(int token) const { return Index{lesser(firstToken + token, tokens - 1)} * width; }
};

inline int inputsOf(const Variant& variant, const Matrix& matrix) {
    return variant.rowsAreInputs ? matrix.rows : matrix.columns;
}

// If rows are outputs, a warp takes two of them, and its threads take the parts of a row in turn.

constexpr int rowsPerWarp = tileOutputs(Variant{});
/// A thread asks for this many packs of each row before it uses the first, which keeps the memory busy.
constexpr int packsInFlight = 4;
constexpr int warpColumns = warpThreads * packElements;

template <typename Item>
using ForEachRow = Array<Item, rowsPerWarp>;
using RowSums = Array<ForEachRow<float>, mostTokens>;

LAYERLANE_INLINE void addPacks(const Variant& variant, const Inputs& inputs, int column,
                               const ForEachRow<Floats>& weights, RowSums& sums) {
    LAYERLANE_UNROLL
    for (int token = 0; token < variant.atOnce; ++token) {
        const Floats input =
            decode(variant.values, readPack(variant.values, inputs.numbers, inputs.startOf(token) + column,
                                            variant.isAligned, inputs.width - column));
        LAYERLANE_UNROLL
        for (int r = 0; r < rowsPerWarp; ++r) {
            LAYERLANE_UNROLL
            for (int i = 0; i < packElements; ++i)
                sums[token][r] = fmaf(weights[r][i], input[i], sums[token][r]);
        }
    }
}

/// A scale that serves a whole row is left for its total.
LAYERLANE_INLINE Floats weightsOfWords(const Variant& variant, const Matrix& matrix, const WordRow& row,
                                       int column, const Packed& words) {
    Floats weights = decodeWords(variant, row, column, words);
    if (variant.weights.groupInputs == 0) return weights;
    const float scale = codec::scalingAt(variant.weights, matrix, row.number, column).scale;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) weights[i] *= scale;
    return weights;
}

LAYERLANE_INLINE RowSums sumsOfWords(const Variant& variant, const Matrix& matrix,
                                     const ForEachRow<int>& numbers, const Inputs& inputs, int thread) {
    const ForEachRow<WordRow> rows{
        {wordRowOf(variant, matrix, numbers[0]), wordRowOf(variant, matrix, numbers[1])}};
    RowSums sums{};
    LAYERLANE_KEEP_ROLLED
    for (int start = thread * packElements; start < matrix.columns; start += packsInFlight * warpColumns) {
        Array<ForEachRow<Packed>, packsInFlight> words{};
        LAYERLANE_UNROLL
        for (int pack = 0; pack < packsInFlight; ++pack) {
            // Past the end of the row it reads the first pack again, so that no branch holds the reads apart.
            const int column =
                start + pack * warpColumns < matrix.columns ? start + pack * warpColumns : start;
            LAYERLANE_UNROLL
            for (int r = 0; r < rowsPerWarp; ++r)
                words[pack][r] = readWeights(variant, matrix, rows[r], column);
        }
        LAYERLANE_UNROLL
        for (int pack = 0; pack < packsInFlight; ++pack) {
            const int column = start + pack * warpColumns;
            if (column >= matrix.columns) continue;
            addPacks(variant, inputs, column,
                     {{weightsOfWords(variant, matrix, rows[0], column, words[pack][0]),
                       weightsOfWords(variant, matrix, rows[1], column, words[pack][1])}},
                     sums);
        }
    }
    return sums;
}

LAYERLANE_INLINE RowSums sumsOfShares(const Variant& variant, const Matrix& matrix,
                                      const ForEachRow<int>& rows, const Inputs& inputs, int thread) {
    RowSums sums{};
    for (int share = thread; share * shareWeights < matrix.columns; share += warpThreads) {
        const Share first = decodeShare(variant, matrix, rows[0], share);
        const Share second = decodeShare(variant, matrix, rows[1], share);
        LAYERLANE_UNROLL
        for (int pack = 0; pack < sharePacks; ++pack) {
            const int column = columnInShare(variant.weights.codec, share, pack);
            if (variant.isAligned || column < matrix.columns)
                addPacks(variant, inputs, column, {{first[pack], second[pack]}}, sums);
        }
    }
    return sums;
}

LAYERLANE_INLINE float totalOfRow(const Variant& variant, const Matrix& matrix, const ForEachRow<int>& rows,
                                  const Inputs& inputs, int thread) {
    const bool isInWords = isReadInWords(variant.weights);
    const RowSums sums = isInWords ? sumsOfWords(variant, matrix, rows, inputs, thread)
                                   : sumsOfShares(variant, matrix, rows, inputs, thread);
    // Every thread learns every total, and keeps its own.
    float own = 0;
    LAYERLANE_UNROLL
    for (int result = 0; result < variant.atOnce * rowsPerWarp; ++result) {
        const float total = sumOverThreads(sums[result / rowsPerWarp][result % rowsPerWarp]);
        if (result == thread) own = total;
    }
    if (!isInWords || variant.weights.groupInputs > 0) return own;
    return own * codec::scalingAt(variant.weights, matrix, thread % 2 == 0 ? rows[0] : rows[1], 0).scale;
}

// If rows are inputs, a block takes four packs of every row, and its threads take runs of rows in turn.

constexpr int tileColumns = tileOutputs(Variant{.rowsAreInputs = true});
constexpr int tilePacks = tileColumns / packElements;
constexpr int runRows = 8;
using ColumnSums = Array<Floats, blockThreads / tileColumns>;

LAYERLANE_INLINE void addRow(const Variant& variant, const Inputs& inputs, int row, const Floats& weights,
                             ColumnSums& sums) {
    LAYERLANE_UNROLL
    for (int token = 0; token < variant.atOnce; ++token) {
        const float input = read(variant.values, inputs.numbers, inputs.startOf(token) + row);
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) sums[token][i] = fmaf(weights[i], input, sums[token][i]);
    }
}

/// For GPTQ and AWQ, if the rows of a run share their scales, and GPTQ's their words.
LAYERLANE_INLINE void addRunOfGroup(const Variant& variant, Matrix matrix, int run, int column,
                                    const Inputs& inputs, ColumnSums& sums) {
    const Encoding& encoding = variant.weights;
    const int group = codec::groupOf(encoding, matrix, run * runRows, matrix.allRows);
    Array<codec::Scaling, packElements> scalings;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i)
        scalings[i] = codec::transposedScalingAt(encoding, matrix, group, column | i);
    // Counted from the run's start, each row's place in a word is a constant.
    matrix.planes[0] += Index{run} * matrix.columns * encoding.bits;
    LAYERLANE_UNROLL
    for (int row = 0; row < runRows; ++row) {
        Floats weights = codec::transposedCodesAt(encoding, matrix, row, column);
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i)
            weights[i] = (weights[i] - scalings[i].zero) * scalings[i].scale;
        addRow(variant, inputs, run * runRows + row, weights, sums);
    }
}

LAYERLANE_INLINE ColumnSums sumsOfColumns(const Variant& variant, const Matrix& matrix, int column,
                                          const Inputs& inputs, int firstRun) {
    const Encoding& encoding = variant.weights;
    ColumnSums sums{};
    for (int run = firstRun; run * runRows < matrix.rows; run += blockThreads / tilePacks) {
        if (variant.isAligned && storesTranspose(encoding.codec) && encoding.bits >= 4 &&
            !codec::scalesEachWeight(encoding)) {
            addRunOfGroup(variant, matrix, run, column, inputs, sums);
            continue;
        }
        for (int row = run * runRows; row < lesser((run + 1) * runRows, matrix.rows); ++row)
            addRow(variant, inputs, row, codec::decodePack(encoding, matrix, row, column), sums);
    }
    return sums;
}

LAYERLANE_INLINE float totalOfColumn(const Variant& variant, const Matrix& matrix, const Inputs& inputs,
                                     const Tile& tile) {
    const int pack = tile.thread % tilePacks;
    const int ownPack = lesser(tile.firstOutput / packElements + pack, (matrix.columns - 1) / packElements);
    const ColumnSums sums =
        sumsOfColumns(variant, matrix, ownPack * packElements, inputs, tile.thread / tilePacks);
    auto& ofWarps = sharedMemory<Array<Array<float, blockThreads>, blockWarps>>();
    LAYERLANE_UNROLL
    for (int token = 0; token < variant.atOnce; ++token) {
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) {
            const float total = sumOverThreads(sums[token][i], tilePacks);
            if (tile.thread % warpThreads < tilePacks)
                ofWarps[tile.thread / warpThreads][token * tileColumns + pack * packElements + i] = total;
        }
    }
    waitForBlock();
    float own = 0;
    for (int warp = 0; warp < blockWarps && tile.token < variant.atOnce; ++warp)
        own += ofWarps[warp][tile.thread];
    // The kernel may go on to another matrix.
    waitForBlock();
    return own;
}

/// This thread's result, with its bias and rounded. All threads of the tile must call it together. The
/// projection has so many outputs, whose rows are `step` apart.
LAYERLANE_INLINE float projected(const Variant& variant, const Projection& projection, int outputs, int step,
                                 const Inputs& inputs, const Tile& tile) {
    const auto rowOf = [&](int output) { return step * lesser(output, outputs - 1); };
    float total = variant.rowsAreInputs ? totalOfColumn(variant, projection.matrix, inputs, tile)
                                        : totalOfRow(variant, projection.matrix,
                                                     {{rowOf(tile.firstOutput), rowOf(tile.firstOutput + 1)}},
                                                     inputs, tile.thread);
    if (projection.bias != nullptr) total += read(variant.values, projection.bias, rowOf(tile.output));
    return rounded(variant.values, total);
}

}  // namespace layerlane::gpu
