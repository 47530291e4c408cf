#pragma once

// What the host and the GPU kernels both know. The files in this folder are compiled for a card by NVRTC,
// which has no standard library, so they include only each other. The tests compile the same files for the
// CPU.
namespace layerlane::gpu {

using Index = long long;

constexpr int warpThreads = 32;
constexpr int blockThreads = 128;
/// A thread reads or writes this many neighbouring elements at once.
constexpr int packElements = 8;
/// The rows of the matrix that one warp multiplies, and the most tokens that it multiplies them by.
constexpr int rowsPerWarp = 2;
constexpr int mostTokens = 8;

enum class Element : unsigned char { Float32, Bfloat16, Float16, Int8, Float8 };

/// What a kernel is compiled for. These are constants on a card, so that choosing by them costs nothing.
struct Variant {
    /// The type of inputs and outputs.
    Element values = Element::Float32;
    Element weights = Element::Float32;
    /// Whether every row starts at a multiple of 16 bytes, or of 8 for 8-bit weights, and holds whole packs.
    bool isAligned = false;
    /// Room for so many tokens.
    int tokens = 1;
    /// How many columns of the matrix share a scale; 0 if a whole row does.
    int blockColumns = 0;
};

/// A contiguous matrix. Weight (r, c) stands for itself times the scale in row (firstRow + r) / blockRows and
/// column c / blockColumns of `scales`.
struct MatrixArguments {
    const void* weights;
    /// Null if there are none.
    const float* scales;
    int rows;
    int width;
    int firstRow;
    int blockRows;
    int scalesPerRow;
};

struct ProductArguments {
    MatrixArguments matrix;
    /// [tokens, width]
    const void* input;
    /// [rows], or null.
    const void* bias;
    /// [tokens, rows]
    void* output;
    int tokens;
};

struct WideningArguments {
    MatrixArguments matrix;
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
