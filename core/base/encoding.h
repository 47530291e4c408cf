// Public header.
#pragma once

// How the weights of a matrix are stored. The GPU kernels include this file too, and their compiler has no
// standard library, so it includes nothing. encoding_layout.h gives an encoding's name, sizes and planes.
namespace layerlane {

/// The rule that turns stored bits into numbers. Each has a decoder in core/kernels/codecs.
enum class Codec : unsigned char {
    /// The tensor is not encoded: it is an ordinary one, in the model's dtype.
    None,
    // One number for each weight. Float8 is E4M3.
    Float32,
    BFloat16,
    Float16,
    Int8,
    Float8,
    // GGUF's types. A row is a run of blocks, each of which holds its own scales.
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q2_K,
    Q3_K,
    Q4_K,
    Q5_K,
    Q6_K,
    IQ1_S,
    IQ1_M,
    IQ2_XXS,
    IQ2_XS,
    IQ2_S,
    IQ3_XXS,
    IQ3_S,
    IQ4_NL,
    IQ4_XS,
    TQ1_0,
    TQ2_0,
    MXFP4,
    NVFP4,
    // The quantised forms of safetensors files, whose scales are in planes of their own.
    /// Integers of 4 or 8 bits, packed along each row from the low bits up.
    PackedIntegers,
    /// E2M1 floats, two in a byte, the first in the low half.
    PackedFloat4,
    /// bitsandbytes' NF4 and FP4: indices into a table of 16 numbers, the first in the high half of a byte.
    Table4,
    // These two store the transpose: a stored row belongs to an input.
    Gptq,
    Awq,
    /// bfloat16 in about 12 bits, without loss; see kernels/codecs/packed.h. No checkpoint has it.
    PackedBFloat16,
};

/// The type of the numbers in the plane of scales.
enum class ScaleType : unsigned char {
    None,
    Float32,
    BFloat16,
    Float16,
    Float8,
    /// A byte v that stands for 2^(v - 127).
    PowerOfTwo,
    /// A byte that is itself quantised, as in bitsandbytes' nested form.
    Nested,
};

/// Whose conventions a checkpoint follows: what the planes are called, and what their numbers mean.
enum class Dialect : unsigned char {
    /// GGUF's, and Layerlane's own for a stored precision.
    Plain,
    /// An int8 row's scale is what the value 127 stands for.
    Bitsandbytes,
    /// DeepSeek's FP8, which transformers calls fine-grained.
    BlockFloat8,
    /// The scales are divided by the global scale.
    CompressedTensors,
    ModelOpt,
    /// Each zero point is stored less one.
    Gptq,
    GptqV2,
    Awq,
};

/// All that is needed to decode a matrix, besides its shape and its planes. The default means "not encoded".
struct Encoding {
    Codec codec = Codec::None;
    Dialect dialect = Dialect::Plain;
    ScaleType scales = ScaleType::None;
    /// The bits of each weight, for PackedIntegers, Gptq and Awq.
    unsigned char bits = 0;
    /// Whether there is a zero point beside each scale.
    bool hasZeros = false;
    /// Whether a plane names each input's group, because the groups are not runs of inputs.
    bool hasGroupIndex = false;
    /// Whether one more number scales the whole matrix.
    bool hasGlobalScale = false;
    /// How many outputs, and how many inputs, share a scale. 0 means all of them.
    int groupOutputs = 1;
    int groupInputs = 0;
    /// What is added to every Nested scale.
    float scaleOffset = 0;

    explicit constexpr operator bool() const { return codec != Codec::None; }
    bool operator==(const Encoding&) const = default;
};

/// The part that a tensor plays in an encoded matrix. Values is the large one, and the rest are side planes.
enum class PlaneRole : unsigned char {
    Values,
    Scales,
    Zeros,
    GroupIndex,
    GlobalScale,
    /// What Table4's indices stand for.
    Table,
    /// The scales of Nested scales, and what their bytes stand for.
    OuterScales,
    ScaleTable,
    /// The weights of a packed matrix that their row's table cannot express.
    Exceptions,
};
constexpr int planeRoles = 9;

/// Whether each weight is one number of a type that LibTorch has.
constexpr bool isOneNumberEach(Codec codec) {
    return codec >= Codec::Float32 && codec <= Codec::Float8;
}

constexpr bool isGgufBlocks(Codec codec) {
    return codec >= Codec::Q4_0 && codec <= Codec::NVFP4;
}

/// Whether the stored matrix is the transpose of the weight.
constexpr bool storesTranspose(Codec codec) {
    return codec == Codec::Gptq || codec == Codec::Awq;
}

struct BlockSize {
    int weights;
    int bytes;
};

/// The smallest run of a row that can be decoded alone, for GGUF's types and those with one number each.
constexpr BlockSize blockOf(Codec codec) {
    switch (codec) {
        // clang-format off
    case Codec::Float32: return {1, 4};
    case Codec::BFloat16:
    case Codec::Float16: return {1, 2};
    case Codec::Q4_0:
    case Codec::IQ4_NL: return {32, 18};
    case Codec::Q4_1: return {32, 20};
    case Codec::Q5_0: return {32, 22};
    case Codec::Q5_1: return {32, 24};
    case Codec::Q8_0: return {32, 34};
    case Codec::Q2_K: return {256, 84};
    case Codec::Q3_K:
    case Codec::IQ3_S: return {256, 110};
    case Codec::Q4_K: return {256, 144};
    case Codec::Q5_K: return {256, 176};
    case Codec::Q6_K: return {256, 210};
    case Codec::IQ1_S: return {256, 50};
    case Codec::IQ1_M: return {256, 56};
    case Codec::IQ2_XXS:
    case Codec::TQ2_0: return {256, 66};
    case Codec::IQ2_XS: return {256, 74};
    case Codec::IQ2_S: return {256, 82};
    case Codec::IQ3_XXS: return {256, 98};
    case Codec::IQ4_XS: return {256, 136};
    case Codec::TQ1_0: return {256, 54};
    case Codec::MXFP4: return {32, 17};
    case Codec::NVFP4: return {64, 36};
    case Codec::PackedBFloat16: return {64, 96};
    default: return {1, 1};
        // clang-format on
    }
}

constexpr Encoding packedEncoding{Codec::PackedBFloat16};

/// A packed row has a header before its blocks.
constexpr int packedHeaderBytes = 24;
constexpr long long packedRowBytes(long long weights) {
    constexpr BlockSize block = blockOf(Codec::PackedBFloat16);
    return packedHeaderBytes + weights / block.weights * block.bytes;
}

/// How many exceptions a packed matrix has room for. Trained matrices need a tenth of that, or far less.
constexpr long long packedExceptionRoom(long long weights) {
    return weights / 1024 + 16;
}

}  // namespace layerlane
