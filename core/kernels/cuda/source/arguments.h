#pragma once

#include "core/kernels/codecs/grouped.h"

// What the host and the GPU kernels both know. The files in this folder are compiled for a card by NVRTC,
// which has no standard library, so they include only each other and the codecs. The tests compile the same
// files for the CPU.
namespace layerlane::gpu {

using codec::Index;
using codec::packElements;

constexpr int warpThreads = 32;
constexpr int blockThreads = 128;
/// The rows of the matrix that one warp multiplies, and the most tokens that it multiplies them by.
constexpr int rowsPerWarp = 2;
constexpr int mostTokens = 8;

/// What a kernel is compiled for. These are constants on a card, so that choosing by them costs nothing.
struct Variant {
    /// The type of inputs and outputs.
    Codec values = Codec::Float32;
    Encoding weights;
    /// Whether every row of numbers starts at a multiple of 16 bytes, or of 8 for 8-bit ones, and holds whole
    /// packs.
    bool isAligned = false;
    /// Room for so many tokens.
    int tokens = 1;
};

struct ProductArguments {
    codec::Matrix matrix;
    /// [tokens, width]
    const void* input;
    /// [rows], or null.
    const void* bias;
    /// [tokens, rows]
    void* output;
    int tokens;
};

struct WideningArguments {
    codec::Matrix matrix;
    void* output;
};

struct RotationArguments {
    /// [batch, tokens, heads, size], with these strides and contiguous heads.
    const void* input;
    Index batchStride;
    Index tokenStride;
    Index headStride;
    /// [batch or 1, tokens, width], contiguous. The stride is 0 if all sequences share one table.
    const void* cosines;
    const void* sines;
    Index tableStride;
    /// Contiguous, in the input's shape.
    void* output;
    int batch;
    int tokens;
    int heads;
    int size;
    int width;
    bool pairsNeighbours;
};

}  // namespace layerlane::gpu
