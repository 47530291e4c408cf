#include "core/kernels/cpu/tile_decoding.h"

#include <algorithm>

#include "core/kernels/codecs/decoding.h"
#include "core/kernels/cpu/blocks/block_kernels.h"
#include "core/kernels/cpu/packed_loops.h"

namespace layerlane::simd {
namespace {

/// Takes any encoding and any tile, a pack at a time.
void decodeByCodec(const Encoding& encoding, const codec::Matrix& matrix, const Tile& tile, Output out) {
    for (int64_t row = 0; row < tile.rows; ++row) {
        for (int64_t at = 0; at < tile.columns;) {
            const auto within = static_cast<int>((tile.column + at) % codec::packElements);
            const codec::Floats values = codec::decodePack(encoding, matrix, static_cast<int>(tile.row + row),
                                                           static_cast<int>(tile.column + at - within));
            for (int i = within; i < codec::packElements && at < tile.columns; ++i)
                out[row][at++] = values[i];
        }
    }
}

void decodeNumbers(const Encoding& encoding, const codec::Matrix& matrix, const Tile& tile, Output out) {
    const Matrix numbers{matrix[PlaneRole::Values], encoding.codec, matrix.rows, matrix.columns,
                         matrix.columns};
    widen(numbers.part(tile.row, tile.rows, tile.column, tile.columns), out);
    if (encoding.scales == ScaleType::None) return;
    const int64_t group = encoding.groupInputs > 0 ? encoding.groupInputs : matrix.columns;
    for (int64_t row = 0; row < tile.rows; ++row) {
        for (int64_t at = 0, end = group - tile.column % group; at < tile.columns; at = end, end += group) {
            const codec::Scaling scaling = codec::scalingAt(
                encoding, matrix, static_cast<int>(tile.row + row), static_cast<int>(tile.column + at));
            multiplyBy(scaling.scale, out[row] + at, std::min(end, tile.columns) - at);
        }
    }
}

/// Whether a block of MXFP4 has one of the two subnormal scales, which the vector loops take for 0.
bool hasTinyScales(const Encoding& encoding, const codec::Matrix& matrix, const Tile& tile) {
    constexpr BlockSize block = blockOf(Codec::MXFP4);
    for (int64_t row = tile.row; encoding.codec == Codec::MXFP4 && row < tile.row + tile.rows; ++row) {
        for (int64_t at = tile.column; at < tile.column + tile.columns; at += block.weights) {
            if (matrix[PlaneRole::Values][(row * matrix.columns + at) / block.weights * block.bytes] < 2)
                return true;
        }
    }
    return false;
}

void decodeBlocks(const blocks::Kernels& kernels, const Encoding& encoding, const codec::Matrix& matrix,
                  const Tile& tile, Output out) {
    const int64_t rowBytes = codec::rowBytesOf(encoding.codec, matrix.columns);
    for (int64_t row = 0; row < tile.rows; ++row) {
        const codec::Byte* first = matrix[PlaneRole::Values] + (tile.row + row) * rowBytes;
        kernels.widen(
            {encoding.codec, first + codec::rowBytesOf(encoding.codec, tile.column), 1, tile.columns},
            out[row]);
        if (encoding.hasGlobalScale)
            multiplyBy(codec::floatAt(matrix, PlaneRole::GlobalScale, 0), out[row], tile.columns);
    }
}

}  // namespace

void decodeTile(const Encoding& encoding, const codec::Matrix& matrix, const Tile& tile, Output out) {
    const blocks::Kernels* kernels = blocks::kernels();
    const auto isMadeOf = [&](int64_t run) {
        return kernels != nullptr && tile.column % run == 0 && tile.columns % run == 0;
    };
    if (isOneNumberEach(encoding.codec) && !encoding.hasGroupIndex) {
        decodeNumbers(encoding, matrix, tile, out);
    } else if (isGgufBlocks(encoding.codec) && !hasTinyScales(encoding, matrix, tile) &&
               isMadeOf(blockOf(encoding.codec).weights)) {
        decodeBlocks(*kernels, encoding, matrix, tile, out);
    } else if (encoding == packedEncoding && isMadeOf(codec::packedBlockWeights)) {
        widenPacked(matrix, tile, out);
    } else if (encoding.codec >= Codec::PackedIntegers && encoding.codec <= Codec::Awq &&
               isMadeOf(codec::packElements) && blocks::hasGroupedLoop(encoding, matrix)) {
        kernels->decodeGrouped(encoding, matrix, tile, out);
    } else {
        decodeByCodec(encoding, matrix, tile, out);
    }
}

}  // namespace layerlane::simd
