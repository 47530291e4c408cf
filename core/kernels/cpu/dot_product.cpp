// The product with a Linear's weight: each output is one of its rows times the input.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <array>

#include "core/kernels/cpu/threads.h"
#include "core/kernels/product.h"

namespace layerlane {
namespace {

// A block's widened weights and its sums stay in a core's second-level cache, and a panel of inputs in its
// first.
constexpr int64_t blockRows = 16 * simd::stripRows;
constexpr int64_t blockDepth = 256;
constexpr int64_t blockTokens = 8 * simd::widestPanel;
/// With few tokens, threads take about so many weights at a time.
constexpr int64_t elementsPerTurn = int64_t{1} << 17;
constexpr int64_t mostRowsPerTurn = 256;

/// [tokens, inputs] to float32 [panels, inputs, width], with zeros after the last token.
at::Tensor packPanels(const at::Tensor& input, int64_t width) {
    const simd::Matrix from = asMatrix(input);
    at::Tensor panels = at::empty({(from.rows + width - 1) / width, from.columns, width}, at::kFloat);
    auto* const to = panels.mutable_data_ptr<float>();
    shareOut(from.rows, width, input.numel(), [&](int64_t token, int64_t tokens) {
        std::array<float, simd::widestPanel * blockDepth> wide{};
        for (int64_t column = 0; column < from.columns; column += blockDepth) {
            const int64_t depth = std::min(blockDepth, from.columns - column);
            simd::widen(from.part(token, tokens, column, depth), {wide.data(), blockDepth});
            const simd::Output panel{to + token * from.columns + column * width, width};
            for (int64_t step = 0; step < depth; ++step) {
                for (int64_t t = 0; t < width; ++t) panel[step][t] = wide[t * blockDepth + step];
            }
        }
    });
    return panels;
}

class DotProduct final : public Product {
public:
    DotProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias)
        : tokens_(input.size(0)),
          input_(tokens_ < manyTokens ? input.to(at::kFloat).contiguous()
                                      : packPanels(input.contiguous(), simd::panelWidth())),
          bias_(bias.defined() ? bias.to(at::kFloat).contiguous() : bias),
          output_(at::empty({tokens_, outputs}, input.options())) {}

    void add(int64_t firstRow, const WeightRows& slice) override {
        const Slice part{asMatrix(slice.values),
                         slice.scales.defined() ? slice.scales.const_data_ptr<float>() : nullptr, firstRow};
        if (tokens_ < manyTokens) {
            addForFewTokens(part);
        } else {
            addForManyTokens(part);
        }
    }

    at::Tensor finish() override { return std::move(output_); }

private:
    struct Slice {
        simd::Matrix matrix;
        const float* scales;
        int64_t firstRow;
    };

    /// Finished sums for some rows of a slice and some tokens.
    struct Block {
        int64_t row;
        int64_t rows;
        int64_t token;
        int64_t tokens;
        const float* sums;
        int64_t rowStride;
        int64_t tokenStride;
    };

    void addForFewTokens(const Slice& slice) const {
        const simd::Matrix& matrix = slice.matrix;
        const int64_t piece =
            std::clamp<int64_t>(elementsPerTurn / matrix.columns / 4 * 4, 4, mostRowsPerTurn);
        shareOut(matrix.rows, piece, matrix.rows * matrix.columns * tokens_, [&](int64_t row, int64_t rows) {
            std::array<float, manyTokens * mostRowsPerTurn> sums;
            simd::dotRows(matrix.part(row, rows, 0, matrix.columns),
                          {input_.const_data_ptr<float>(), matrix.columns}, tokens_, {sums.data(), rows});
            store(slice, {row, rows, 0, tokens_, sums.data(), 1, rows});
        });
    }

    void addForManyTokens(const Slice& slice) const {
        // Equal blocks, and no fewer than there are threads.
        const int64_t strips = (slice.matrix.rows + simd::stripRows - 1) / simd::stripRows;
        const int64_t threads = at::get_num_threads();
        const int64_t turns = (slice.matrix.rows + threads * blockRows - 1) / (threads * blockRows);
        const int64_t rowsEach = (strips + turns * threads - 1) / (turns * threads) * simd::stripRows;
        const int64_t rowBlocks = (slice.matrix.rows + rowsEach - 1) / rowsEach;
        shareOut(rowBlocks * ((tokens_ + blockTokens - 1) / blockTokens), 1,
                 slice.matrix.rows * slice.matrix.columns * tokens_, [&](int64_t block, int64_t /*one*/) {
                     const int64_t row = block % rowBlocks * rowsEach;
                     multiplyBlock(slice, row, std::min(rowsEach, slice.matrix.rows - row),
                                   block / rowBlocks * blockTokens);
                 });
    }

    void multiplyBlock(const Slice& slice, int64_t row, int64_t rows, int64_t token) const {
        // Rows a power of two apart would compete for the same lines of the cache.
        constexpr int64_t wideStride = blockDepth + 16;
        alignas(64) std::array<float, blockRows * wideStride> wide;
        alignas(64) std::array<float, blockRows * blockTokens> sums;
        const int64_t inputs = slice.matrix.columns;
        const int64_t width = input_.size(2);
        const int64_t tokens = std::min(blockTokens, tokens_ - token);
        std::fill_n(sums.begin(), rows * ((tokens + width - 1) / width * width), 0.0F);
        for (int64_t column = 0; column < inputs; column += blockDepth) {
            const int64_t depth = std::min(blockDepth, inputs - column);
            simd::widen(slice.matrix.part(row, rows, column, depth), {wide.data(), wideStride});
            for (int64_t t = 0; t < tokens; t += width) {
                const float* panel = input_.const_data_ptr<float>() + (token + t) * inputs + column * width;
                simd::multiplyPanel({wide.data(), wideStride}, rows, panel, depth, {&sums[t * rows], width});
            }
        }
        for (int64_t t = 0; t < tokens; t += width)
            store(slice, {row, rows, token + t, std::min(width, tokens - t), &sums[t * rows], width, 1});
    }

    void store(const Slice& slice, const Block& block) const {
        if (output_.scalar_type() == at::kFloat) {
            storeAs<float>(slice, block);
        } else if (output_.scalar_type() == at::kBFloat16) {
            storeAs<at::BFloat16>(slice, block);
        } else {
            storeAs<at::Half>(slice, block);
        }
    }

    template <typename Result>
    void storeAs(const Slice& slice, const Block& block) const {
        const int64_t firstOutput = slice.firstRow + block.row;
        const float* bias = bias_.defined() ? bias_.const_data_ptr<float>() + firstOutput : nullptr;
        const int64_t outputs = output_.size(1);
        Result* to = output_.mutable_data_ptr<Result>() + block.token * outputs + firstOutput;
        for (int64_t t = 0; t < block.tokens; ++t, to += outputs) {
            for (int64_t row = 0; row < block.rows; ++row) {
                float sum = block.sums[row * block.rowStride + t * block.tokenStride];
                if (slice.scales != nullptr) sum *= slice.scales[block.row + row];
                to[row] = bias != nullptr ? sum + bias[row] : sum;
            }
        }
    }

    int64_t tokens_;
    /// In float32: plain for few tokens, and as panels for many.
    at::Tensor input_;
    at::Tensor bias_;
    at::Tensor output_;
};

}  // namespace

std::unique_ptr<Product> startDotProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias) {
    return std::make_unique<DotProduct>(input, outputs, bias);
}

}  // namespace layerlane
