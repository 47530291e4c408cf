#pragma once

#include "core/kernels/codecs/grouped.h"

// What the host and the GPU kernels both know. The files in this folder are compiled for a card by NVRTC,
// which has no standard library, so they include only each other and the codecs. The tests compile the same
// files for the CPU. A kernel is the runKernel() that takes its type of arguments.
namespace layerlane::gpu {

using codec::Array;
using codec::Index;
using codec::packElements;

constexpr int warpThreads = 32;
constexpr int blockThreads = 128;
constexpr int blockWarps = blockThreads / warpThreads;

template <typename Number>
constexpr Number dividedUp(Number size, int part) {
    return (size + part - 1) / part;
}

/// What a kernel is compiled for. These are constants on a card, so that choosing by them costs nothing.
struct Variant {
    /// The type of inputs and outputs.
    Codec values = Codec::Float32;
    /// That of a matrix, or of cached keys and values.
    Encoding weights;
    /// Whether every row starts at a multiple of 16 bytes, or of 8 for 8-bit numbers, and needs no check for
    /// its end within what a thread takes at once.
    bool isAligned = false;
    /// How many tokens, or heads of queries, share each reading of those.
    int atOnce = 1;
    /// Whether the rows of the matrix belong to its inputs.
    bool rowsAreInputs = false;
    /// In attention, how many threads share a key.
    int keyThreads = 0;
};

// Products. A tile is a few outputs for a few tokens, with one thread for each result.

constexpr int mostTokens = 16;

constexpr int tileThreads(const Variant& variant) {
    return variant.rowsAreInputs ? blockThreads : warpThreads;
}

constexpr int tileOutputs(const Variant& variant) {
    return variant.rowsAreInputs ? 4 * packElements : 2;
}

struct Projection {
    codec::Matrix matrix;
    /// Null if it has none.
    const void* bias;
};

struct ProductArguments {
    Projection projection;
    /// [tokens, inputs] and [tokens, outputs].
    const void* input;
    void* output;
    int tokens;
    int outputs;
    /// Above 0, the even outputs of each head of this size are written before its odd ones.
    int interleavedHeadSize;
};

struct WideningArguments {
    codec::Matrix matrix;
    void* output;
};

// Gated activations.

enum class Curve : unsigned char { None, Silu, ErfGelu, TanhGelu, SteepSigmoid, SquaredRelu };

/// curve(gate) × up, as MlpShape describes it.
struct Gating {
    Curve curve = Curve::None;
    /// SteepSigmoid is x × sigmoid(steepness × x).
    float steepness = 1;
    float limit = 0;
    float upOffset = 0;
};

struct StridedRows {
    const void* numbers;
    Index rowStride;
    Index step;
};

/// A warp takes so many numbers of a row.
constexpr int gatedRun = 8 * warpThreads;

struct GatingArguments {
    Gating gating;
    StridedRows gate;
    /// Without numbers, the curve alone is applied.
    StridedRows up;
    void* output;
    int rows;
    int width;
};

/// How two projections give the inner activations of an MLP.
struct InnerShape {
    Gating gating;
    int inner = 0;
    /// How far apart their rows are, which is 2 if they are interleaved.
    int step = 1;
    bool hasUp = true;
};

struct GatedProductArguments {
    InnerShape shape;
    Projection gate;
    Projection up;
    /// [tokens, inputs] and [tokens, inner].
    const void* input;
    void* output;
    int tokens;
};

// Mixtures of experts.

enum class Scores : unsigned char { Softmax, Sigmoid, RootOfSoftplus };
constexpr int mostRoutedExperts = 1024;

/// The numbers are those of RouterRules.
struct RoutingArguments {
    /// [tokens, experts]; and [experts] or null.
    const void* logits;
    const float* bias;
    /// [tokens, chosen]
    float* weights;
    Index* choices;
    int experts;
    int chosen;
    int groups;
    int keptGroups;
    Scores scores;
    bool normalises;
    float scale;
};

struct ExpertProjections {
    Projection gate;
    Projection up;
    Projection down;
};

struct ChosenExperts {
    const ExpertProjections* all;
    /// [tokens, chosen]
    const Index* choices;
    int experts;
    int tokens;
    int chosen;
};

struct ExpertInnerArguments {
    ChosenExperts chosen;
    InnerShape shape;
    /// [tokens, width] and [tokens, chosen, inner].
    const void* input;
    void* output;
    int width;
    /// For each expert, how often it has been chosen.
    Index* tally;
};

struct ExpertSumArguments {
    ChosenExperts chosen;
    /// [tokens, chosen, inner], [tokens, chosen] and [tokens, width].
    const void* input;
    const float* weights;
    void* output;
    int inner;
    int width;
};

// Heads.

/// Where the contiguous vectors of a tensor lie.
struct Strides {
    Index sequence;
    Index token;
    Index head;

    Index at(Index ofSequence, Index ofToken, Index ofHead) const {
        return ofSequence * sequence + ofToken * token + ofHead * head;
    }
};

struct Heads {
    void* numbers;
    Strides strides;
};

/// Keys or values, whose token t is in row t % room. Only 8-bit numbers have scales, in float16.
struct CachedHeads {
    Heads values;
    Heads scales;
    int room;
};

struct HeadTransfer {
    Heads from;
    CachedHeads to;
    /// It is 0 for a part that the call lacks.
    int heads;
    int firstRow;
    bool isTurned;
};

struct HeadsArguments {
    /// The queries, the keys and the values.
    Array<HeadTransfer, 3> parts;
    /// [batch or 1, tokens, width], contiguous. The stride is 0 if all sequences share one table.
    const void* cosines;
    const void* sines;
    Index tableStride;
    int batch;
    int tokens;
    int size;
    int width;
    /// How many numbers share a scale.
    int scaleGroup;
    bool pairsNeighbours;
};

constexpr int mostHeadsAtOnce = 4;
constexpr int largestAttendedHead = warpThreads * packElements;

/// For one token of each sequence. It is launched twice: to attend to each segment of the keys, and to join
/// the results.
struct AttentionArguments {
    /// [batch, heads, size]
    const void* queries;
    CachedHeads keys;
    CachedHeads values;
    /// As in Attending; each may be null.
    const bool* padding;
    Index paddingStride;
    const void* sinks;
    /// [batch, heads, segments, size + 2]: a segment's sum of values, its largest score and its total weight.
    float* parts;
    void* output;
    int batch;
    int heads;
    int keyHeads;
    int size;
    int scaleGroup;
    int firstKey;
    int end;
    int segments;
    float scale;
    float cap;
    bool isCausal;
    bool isJoining;
};

// Recurrent layers. The numbers are those of LinearAttention and ChannelConvolution.

struct RecurrenceArguments {
    Heads queries;
    Heads keys;
    Heads values;
    Heads logDecays;
    Heads strengths;
    Heads output;
    float* state;
    int tokens;
    int heads;
    int keyHeads;
    int keySize;
    int valueSize;
    float epsilon;
    bool decaysEachKey;
    bool isDeltaRule;
    bool headsAreTiled;
};

struct ConvolutionArguments {
    const void* weights;
    const void* bias;
    /// Each token's channels are one head.
    Heads history;
    Heads input;
    Heads output;
    int batch;
    int tokens;
    int channels;
    int width;
    int dilation;
};

}  // namespace layerlane::gpu
