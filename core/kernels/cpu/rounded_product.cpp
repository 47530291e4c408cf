// The product in whole numbers with a Linear's weight in GGUF's types or MXFP4; see blocks/block_kernels.h.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <array>

#include "core/base/encoding_costs.h"
#include "core/kernels/cpu/blocks/block_kernels.h"
#include "core/kernels/cpu/processor.h"
#include "core/kernels/cpu/product_output.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/product.h"

namespace layerlane {
namespace {

class RoundedProduct final : public Product {
public:
    RoundedProduct(const blocks::Kernels& kernels, const at::Tensor& input, int64_t outputs,
                   const at::Tensor& bias)
        : kernels_(kernels),
          tokens_(input.size(0)),
          rounded_(at::empty({tokens_, roundedBytes(input.size(1))}, at::kByte)),
          output_(input, outputs, bias) {
        const at::Tensor compact = input.contiguous();
        const simd::Matrix numbers = asMatrix(compact);
        shareOut(tokens_, 4, input.numel(), [&](int64_t first, int64_t count) {
            for (int64_t token = first; token < first + count; ++token) round(numbers, token);
        });
    }

    void add(int64_t firstRow, const WeightRows& slice) override {
        const codec::Matrix matrix = slice.planes();
        const int64_t rowBytes = slice.values.size(1);
        const int64_t tokenBlocks = (tokens_ + mostRoundedTokens - 1) / mostRoundedTokens;
        const int64_t tokensEach = (tokens_ + tokenBlocks - 1) / tokenBlocks;
        const int64_t rowsEach = rowsInATurn(matrix.rows, rowBytes, tokensEach);
        const int64_t rowBlocks = (matrix.rows + rowsEach - 1) / rowsEach;
        const float scale =
            slice.encoding.hasGlobalScale ? codec::floatAt(matrix, PlaneRole::GlobalScale, 0) : 1;
        shareOut(rowBlocks * tokenBlocks, 1, int64_t{matrix.rows} * matrix.columns * tokens_,
                 [&](int64_t block, int64_t /*one*/) {
                     const int64_t row = block % rowBlocks * rowsEach;
                     const int64_t rows = std::min(rowsEach, matrix.rows - row);
                     const int64_t token = block / rowBlocks * tokensEach;
                     const int64_t tokens = std::min(tokensEach, tokens_ - token);
                     std::array<float, mostSums> sums;
                     kernels_.multiply(rowsOf(slice.encoding, matrix, row, rows, rowBytes),
                                       roundedToken(token), tokens, {sums.data(), rowsEach});
                     for (int64_t t = 0; scale != 1 && t < tokens; ++t)
                         simd::multiplyBy(scale, &sums[t * rowsEach], rows);
                     output_.store({firstRow + row, rows, token, tokens, sums.data(), 1, rowsEach});
                 });
    }

    at::Tensor finish() override { return output_.take(); }

private:
    static constexpr int64_t mostSums = 64 * mostRoundedTokens;
    static constexpr int64_t bytesInATurn = int64_t{1} << 18;

    static blocks::Rows rowsOf(const Encoding& encoding, const codec::Matrix& matrix, int64_t first,
                               int64_t count, int64_t rowBytes) {
        blocks::Rows rows{encoding.codec, matrix[PlaneRole::Values] + first * rowBytes, count,
                          matrix.columns};
        if (isMxfp4InPlanes(encoding))
            rows.scales = matrix[PlaneRole::Scales] +
                          (matrix.firstRow + first) * (matrix.columns / encoding.groupInputs);
        return rows;
    }

    /// A multiple of four, with which every thread gets as many turns.
    static int64_t rowsInATurn(int64_t rows, int64_t rowBytes, int64_t tokens) {
        const int64_t most = std::clamp<int64_t>(bytesInATurn / rowBytes / 4, 1, mostSums / tokens / 4) * 4;
        const int64_t threads = at::get_num_threads();
        const int64_t turns = (rows + threads * most - 1) / (threads * most) * threads;
        return (rows + 4 * turns - 1) / (4 * turns) * 4;
    }

    std::byte* roundedToken(int64_t token) const {
        return static_cast<std::byte*>(rounded_.mutable_data_ptr()) + token * rounded_.size(1);
    }

    void round(const simd::Matrix& numbers, int64_t token) const {
        std::byte* span = roundedToken(token);
        for (int64_t column = 0; column < numbers.columns;
             column += roundedSpanInputs, span += roundedSpanBytes) {
            const int64_t count = std::min<int64_t>(roundedSpanInputs, numbers.columns - column);
            std::array<float, roundedSpanInputs> wide;
            simd::widen(numbers.part(token, 1, column, count), {wide.data(), 0});
            std::fill(wide.begin() + count, wide.end(), 0.0F);
            kernels_.round(wide.data(), span);
        }
    }

    const blocks::Kernels& kernels_;
    int64_t tokens_;
    at::Tensor rounded_;
    ProductOutput output_;
};

}  // namespace

const blocks::Kernels* blocks::kernels() {
#if defined(__x86_64__) || defined(_M_X64)
    const simd::InstructionSet set = simd::instructionSet();
    static const bool hasVnni = processorHas("avx512_vnni");
    if (set == simd::InstructionSet::Avx512 && hasVnni) return &avx512Kernels;
    if (set != simd::InstructionSet::Other) return &avx2Kernels;
#endif
    return nullptr;
}

std::unique_ptr<Product> startRoundedProduct(const at::Tensor& input, int64_t outputs,
                                             const at::Tensor& bias) {
    const blocks::Kernels* kernels = blocks::kernels();
    if (kernels == nullptr) return startDotProduct(input, outputs, bias);
    return std::make_unique<RoundedProduct>(*kernels, input, outputs, bias);
}

}  // namespace layerlane
