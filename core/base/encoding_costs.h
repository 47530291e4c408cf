#pragma once

#include <cstdint>

#include "core/base/encoding.h"

// How the kernels treat each encoding, and what that costs. They choose their path by these functions, and
// the fit and the prediction count by them.
namespace layerlane {

/// Whether the CPU multiplies by the numbers as they are stored, and applies any scale to the row's sum.
constexpr bool multipliesDirectly(const Encoding& encoding) {
    return !encoding ||
           (isOneNumberEach(encoding.codec) && encoding.groupInputs == 0 && !encoding.hasGroupIndex);
}

/// Whether it is MXFP4 as safetensors files have it, with the scales in a plane of their own.
constexpr bool isMxfp4InPlanes(const Encoding& encoding) {
    return encoding.codec == Codec::PackedFloat4 && encoding.scales == ScaleType::PowerOfTwo &&
           encoding.groupInputs == blockOf(Codec::MXFP4).weights && encoding.groupOutputs == 1 &&
           !encoding.hasGlobalScale;
}

/// Whether the CPU rounds a Linear's input to 8 bits, and multiplies in whole numbers, unless exact products
/// are asked for. Any other encoding that it does not multiply by directly is decoded to float32 in tiles.
constexpr bool roundsInputs(const Encoding& encoding) {
    return isGgufBlocks(encoding.codec) || isMxfp4InPlanes(encoding);
}

/// Whether a prompt in bfloat16 may go to LibTorch's product, on a CPU that has instructions for that type.
/// Its tiles must start where the slices do, so those must be cut by weights rather than by bytes.
constexpr bool mayWidenForLibTorch(const Encoding& encoding) {
    return !encoding || isOneNumberEach(encoding.codec) || encoding == packedEncoding;
}

/// A rounded input takes so many bytes for each span of so many numbers, or part of one.
constexpr int roundedSpanInputs = 256;
constexpr int64_t roundedSpanBytes = 384;

constexpr int64_t roundedBytes(int64_t inputs) {
    return (inputs + roundedSpanInputs - 1) / roundedSpanInputs * roundedSpanBytes;
}

/// The rows are unpacked once for so many tokens, whose inputs stay in a core's second-level cache.
constexpr int64_t mostRoundedTokens = 128;

/// Whether a type that rounds inputs has a tuned kernel.
constexpr bool unpacksWithVectors(Codec codec) {
    return (codec >= Codec::Q4_0 && codec <= Codec::Q6_K) || codec == Codec::IQ4_NL ||
           codec == Codec::IQ4_XS || codec == Codec::MXFP4 || codec == Codec::PackedFloat4;
}

/// The CPU's time for one weight, in the floating-point operations that its float32 matrix product does in
/// that time. They were measured with AVX2. With VNNI, each further token costs about 0.9 for every type.
struct CpuCost {
    /// For decoding it once.
    double decoding = 0;
    /// For multiplying it by each token.
    double perToken = 0;
};

/// The cost of the product in whole numbers.
constexpr CpuCost roundedProductCost(Codec codec) {
    if (!unpacksWithVectors(codec)) return {codec == Codec::TQ1_0 ? 60.0 : 20.0, 1.3};
    if (codec == Codec::Q4_K) return {1.4, 1.15};
    // AVX2 multiplies signed codes in more steps.
    if (codec == Codec::Q8_0) return {1.8, 1.65};
    if (codec == Codec::IQ4_NL || codec == Codec::IQ4_XS) return {2.3, 1.65};
    return {2.0, codec == Codec::Q6_K ? 1.3 : 1.15};
}

/// The cost of decoding a tile to float32, for an encoding that is not multiplied by directly.
constexpr double tileDecodingCost(const Encoding& encoding) {
    if (isGgufBlocks(encoding.codec)) return 14 + roundedProductCost(encoding.codec).decoding;
    if (encoding == packedEncoding) return 0.6;
    if (storesTranspose(encoding.codec)) return 22;
    if (encoding.hasGroupIndex) return 100;
    // Each group's scale takes some time to find.
    return 12 + (encoding.groupInputs > 0 ? 700.0 / encoding.groupInputs : 0);
}

/// The instructions that our GPU kernel spends on a weight for each token, and once on decoding it. They were
/// counted in the machine code for compute capability 8.6.
constexpr double gpuInstructionsPerToken = 1.6;
constexpr double gpuDecodingCost(const Encoding& encoding) {
    if (encoding.codec == Codec::Float8) return 10;
    if (isOneNumberEach(encoding.codec)) return encoding.codec == Codec::Int8 ? 3.3 : 2;
    const bool isTuned =
        encoding.codec >= Codec::Q4_0 && encoding.codec <= Codec::Q6_K && encoding.codec != Codec::Q3_K;
    return isTuned ? 5.5 : encoding.hasGroupIndex ? 30 : 9;
}

}  // namespace layerlane
