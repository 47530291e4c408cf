// The codecs' decoders in loops, which the compiler vectorises. Highway includes this file once for each
// instruction set.

#include "core/kernels/cpu/tile_decoding.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/kernels/codecs/decoding.h"
#include "core/kernels/cpu/codec_list.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/cpu/tile_decoding.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which sets the target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace layerlane::simd::HWY_NAMESPACE {
namespace {

using codec::packElements;

/// Each of these loops takes a tile that is made of whole packs.
using Loop = void (*)(Encoding encoding, const codec::Matrix& matrix, const Tile& tile, Output out);

template <Codec kind>
void decodePacks(Encoding encoding, const codec::Matrix& matrix, const Tile& tile, Output out) {
    encoding.codec = kind;
    for (int64_t row = 0; row < tile.rows; ++row) {
        for (int64_t at = 0; at < tile.columns; at += packElements) {
            const codec::Floats values = codec::decodePack(encoding, matrix, static_cast<int>(tile.row + row),
                                                           static_cast<int>(tile.column + at));
            std::memcpy(out[row] + at, &values, sizeof(values));
        }
    }
}

/// Finds each scale once for its whole group.
template <Codec kind>
void decodeGroups(Encoding encoding, const codec::Matrix& matrix, const Tile& tile, Output out) {
    encoding.codec = kind;
    if (codec::scalesEachWeight(encoding)) return decodePacks<kind>(encoding, matrix, tile, out);
    const int64_t group = encoding.groupInputs > 0 ? encoding.groupInputs : matrix.columns + packElements;
    for (int64_t line = 0; line < tile.rows; ++line) {
        const auto row = static_cast<int>(tile.row + line);
        const int64_t start = kind == Codec::Table4 ? int64_t{matrix.firstRow + row} * matrix.columns : 0;
        int64_t end = group - (start + tile.column) % group;
        for (int64_t at = 0; at < tile.columns; end += group) {
            const auto [scale, zero] =
                codec::scalingAt(encoding, matrix, row, static_cast<int>(tile.column + at));
            for (; at < std::min(end, tile.columns); at += packElements) {
                codec::Floats values =
                    codec::codesAt(encoding, matrix, row, static_cast<int>(tile.column + at));
                for (int i = 0; i < packElements; ++i) values[i] = (values[i] - zero) * scale;
                std::memcpy(out[line] + at, &values, sizeof(values));
            }
        }
    }
}

/// Keeps the scales of a band of columns for as long as the rows are of one group.
template <Codec kind>
void decodeTransposed(Encoding encoding, const codec::Matrix& matrix, const Tile& tile, Output out) {
    encoding.codec = kind;
    constexpr int64_t bandPacks = 32;
    std::array<codec::Scalings, bandPacks> scalings;
    for (int64_t band = 0; band < tile.columns; band += bandPacks * packElements) {
        const auto packs = static_cast<int>(std::min(bandPacks, (tile.columns - band) / packElements));
        const auto column = static_cast<int>(tile.column + band);
        int kept = -1;
        for (int64_t line = 0; line < tile.rows; ++line) {
            const auto row = static_cast<int>(tile.row + line);
            const int group = codec::groupOf(encoding, matrix, matrix.firstRow + row, matrix.allRows);
            for (int pack = 0; pack < packs && group != kept; ++pack)
                scalings[pack] =
                    codec::transposedScalingsAt(encoding, matrix, group, column + pack * packElements);
            kept = group;
            for (int pack = 0; pack < packs; ++pack) {
                codec::Floats values =
                    codec::transposedCodesAt(encoding, matrix, row, column + pack * packElements);
                for (int i = 0; i < packElements; ++i)
                    values[i] = (values[i] - scalings[pack].zeros[i]) * scalings[pack].scales[i];
                std::memcpy(out[line] + band + int64_t{pack} * packElements, &values, sizeof(values));
            }
        }
    }
}

template <Codec kind>
constexpr Loop loopFor() {
    if constexpr (isGgufBlocks(kind)) {
        return &decodePacks<kind>;
    } else if constexpr (storesTranspose(kind)) {
        return &decodeTransposed<kind>;
    } else {
        return &decodeGroups<kind>;
    }
}

template <Codec kind>
struct LoopFor {
    static constexpr Loop value = loopFor<kind>();
};

void decodeWholePacksHere(const Encoding& encoding, const codec::Matrix& matrix, const Tile& tile,
                          Output out) {
    chosenFor<LoopFor, Codec::Float32, Codec::Awq>(encoding.codec)(encoding, matrix, tile, out);
}

}  // namespace
}  // namespace layerlane::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerlane::simd {
namespace {

HWY_EXPORT(decodeWholePacksHere);

/// Highway's own conversion is several times as fast as the codec's.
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

}  // namespace

void decodeTile(const Encoding& encoding, const codec::Matrix& matrix, const Tile& tile, Output out) {
    if (isOneNumberEach(encoding.codec) && !encoding.hasGroupIndex)
        return decodeNumbers(encoding, matrix, tile, out);
    constexpr int64_t pack = codec::packElements;
    const auto decodeWhole = HWY_DYNAMIC_DISPATCH(decodeWholePacksHere);
    if (tile.column % pack == 0 && tile.columns % pack == 0) return decodeWhole(encoding, matrix, tile, out);
    for (int64_t row = 0; row < tile.rows; ++row) {
        for (int64_t at = 0; at < tile.columns; ++at) {
            std::array<float, pack> values{};
            const int64_t column = tile.column + at;
            decodeWhole(encoding, matrix, {tile.row + row, 1, column / pack * pack, pack},
                        {values.data(), 0});
            out[row][at] = values.at(column % pack);
        }
    }
}

}  // namespace layerlane::simd
#endif
