// The product with a Linear's weight: each output is one of its rows times the input.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <array>

#include "core/kernels/cpu/packed_loops.h"
#include "core/kernels/cpu/product_output.h"
#include "core/kernels/cpu/slice_view.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/product.h"
#include "core/kernels/single_steps.h"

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
static_assert(blockRows <= mostRowsPerTurn);

template <typename Number>
void fillPanels(const at::Tensor& input, const at::Tensor& panels) {
    const int64_t inputs = input.size(1);
    const int64_t width = panels.size(2);
    shareOut(input.size(0), width, input.numel(), [&](int64_t token, int64_t tokens) {
        const Number* from = static_cast<const Number*>(input.const_data_ptr()) + token * inputs;
        Number* to = static_cast<Number*>(panels.mutable_data_ptr()) + token * inputs;
        // Rows a power of two apart would compete for the same lines of the cache, so a run of each is copied
        // first.
        std::array<Number, simd::widestPanel * blockDepth> runs{};
        for (int64_t column = 0; column < inputs; column += blockDepth) {
            const int64_t depth = std::min(blockDepth, inputs - column);
            for (int64_t t = 0; t < tokens; ++t)
                std::copy_n(from + t * inputs + column, depth, &runs[t * blockDepth]);
            for (int64_t step = 0; step < depth; ++step) {
                for (int64_t t = 0; t < width; ++t) *to++ = runs[t * blockDepth + step];
            }
        }
    });
}

/// [tokens, inputs] to [panels, inputs, width] of the same dtype, with zeros after the last token.
at::Tensor packPanels(const at::Tensor& input, int64_t width) {
    at::Tensor panels =
        at::empty({(input.size(0) + width - 1) / width, input.size(1), width}, input.options());
    (input.element_size() == 4 ? &fillPanels<float> : &fillPanels<at::BFloat16>)(input, panels);
    return panels;
}

class DotProduct final : public Product {
public:
    DotProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias)
        : tokens_(input.size(0)),
          hasFewTokens_(sumsAsForOneToken(tokens_)),
          input_(hasFewTokens_ ? input.to(at::kFloat).contiguous()
                               : packPanels(input.contiguous(), simd::panelWidth())),
          output_(input, outputs, bias) {}

    void add(int64_t firstRow, const WeightRows& slice) override {
        const Slice part{SliceView(slice), firstRow};
        if (hasFewTokens_) {
            addForFewTokens(part);
        } else {
            addForManyTokens(part);
        }
    }

    at::Tensor finish() override { return output_.take(); }

private:
    struct Slice {
        SliceView matrix;
        int64_t firstRow;
    };

    void addForFewTokens(const Slice& slice) const {
        const SliceView& matrix = slice.matrix;
        const int64_t piece =
            std::clamp<int64_t>(elementsPerTurn / matrix.columns() / 4 * 4, 4, mostRowsPerTurn);
        shareOut(matrix.rows(), piece, matrix.rows() * matrix.columns() * tokens_,
                 [&](int64_t row, int64_t rows) {
                     std::array<float, mostCheckedTokens * mostRowsPerTurn> sums;
                     if (const simd::Matrix* numbers = matrix.numbers()) {
                         simd::dotRows(numbers->part(row, rows, 0, matrix.columns()),
                                       {input_.const_data_ptr<float>(), matrix.columns()}, tokens_,
                                       {sums.data(), rows});
                     } else if (const codec::Matrix* packed = matrix.packed()) {
                         simd::dotPackedRows(*packed, row, rows,
                                             {input_.const_data_ptr<float>(), matrix.columns()}, tokens_,
                                             {sums.data(), rows});
                     } else {
                         dotDecodedRows(matrix, row, rows, {sums.data(), rows});
                     }
                     store(slice, {row, rows, 0, tokens_, sums.data(), 1, rows});
                 });
    }

    /// By way of tiles that stay in a core's first-level cache.
    void dotDecodedRows(const SliceView& matrix, int64_t first, int64_t count, simd::Output out) const {
        constexpr int64_t tileRows = 4;
        constexpr int64_t tileColumns = 1024;
        alignas(64) std::array<float, tileRows * tileColumns> tile;
        std::array<float, mostCheckedTokens * tileRows> sums;
        std::fill_n(out.data, tokens_ * out.stride, 0.0F);
        for (int64_t row = 0; row < count; row += tileRows) {
            const int64_t rows = std::min(tileRows, count - row);
            for (int64_t column = 0; column < matrix.columns(); column += tileColumns) {
                const int64_t columns = std::min(tileColumns, matrix.columns() - column);
                matrix.widen({first + row, rows, column, columns}, {tile.data(), tileColumns});
                simd::dotRows({tile.data(), Codec::Float32, rows, columns, tileColumns},
                              {input_.const_data_ptr<float>() + column, matrix.columns()}, tokens_,
                              {sums.data(), rows});
                for (int64_t i = 0; i < tokens_ * rows; ++i) out[i / rows][row + i % rows] += sums[i];
            }
        }
    }

    void addForManyTokens(const Slice& slice) const {
        // Equal blocks, and no fewer than there are threads.
        const int64_t strips = (slice.matrix.rows() + simd::stripRows - 1) / simd::stripRows;
        const int64_t threads = at::get_num_threads();
        const int64_t turns = (slice.matrix.rows() + threads * blockRows - 1) / (threads * blockRows);
        const int64_t rowsEach = (strips + turns * threads - 1) / (turns * threads) * simd::stripRows;
        const int64_t rowBlocks = (slice.matrix.rows() + rowsEach - 1) / rowsEach;
        shareOut(rowBlocks * ((tokens_ + blockTokens - 1) / blockTokens), 1,
                 slice.matrix.rows() * slice.matrix.columns() * tokens_, [&](int64_t block, int64_t /*one*/) {
                     const int64_t row = block % rowBlocks * rowsEach;
                     multiplyBlock(slice, row, std::min(rowsEach, slice.matrix.rows() - row),
                                   block / rowBlocks * blockTokens);
                 });
    }

    void multiplyBlock(const Slice& slice, int64_t row, int64_t rows, int64_t token) const {
        // Rows a power of two apart would compete for the same lines of the cache.
        constexpr int64_t wideStride = blockDepth + 16;
        alignas(64) std::array<float, blockRows * wideStride> wide;
        alignas(64) std::array<float, blockRows * blockTokens> sums;
        alignas(64) std::array<float, blockDepth * simd::widestPanel> widePanel;
        const int64_t inputs = slice.matrix.columns();
        const int64_t width = input_.size(2);
        const simd::Matrix panels{input_.const_data_ptr(), codecOf(input_.scalar_type()), input_.size(0),
                                  inputs * width, inputs * width};
        const int64_t tokens = std::min(blockTokens, tokens_ - token);
        std::fill_n(sums.begin(), rows * ((tokens + width - 1) / width * width), 0.0F);
        for (int64_t column = 0; column < inputs; column += blockDepth) {
            const int64_t depth = std::min(blockDepth, inputs - column);
            slice.matrix.widen({row, rows, column, depth}, {wide.data(), wideStride});
            for (int64_t t = 0; t < tokens; t += width) {
                const simd::Matrix own = panels.part((token + t) / width, 1, column * width, depth * width);
                const bool isWide = own.element == Codec::Float32;
                if (!isWide) simd::widen(own, {widePanel.data(), 0});
                const float* panel = isWide ? static_cast<const float*>(own.data) : widePanel.data();
                simd::multiplyPanel({wide.data(), wideStride}, rows, panel, depth, {&sums[t * rows], width});
            }
        }
        for (int64_t t = 0; t < tokens; t += width)
            store(slice, {row, rows, token + t, std::min(width, tokens - t), &sums[t * rows], width, 1});
    }

    /// The block's outputs are counted from the start of the slice.
    void store(const Slice& slice, ProductOutput::Block block) const {
        std::array<float, mostRowsPerTurn> scales;
        if (slice.matrix.leavesRowScales()) {
            for (int64_t row = 0; row < block.outputs; ++row)
                scales[row] = slice.matrix.rowScale(block.output + row);
            block.scales = scales.data();
        }
        block.output += slice.firstRow;
        output_.store(block);
    }

    int64_t tokens_;
    bool hasFewTokens_;
    /// In float32 for few tokens, and as panels for many.
    at::Tensor input_;
    ProductOutput output_;
};

}  // namespace

std::unique_ptr<Product> startDotProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias) {
    return std::make_unique<DotProduct>(input, outputs, bias);
}

}  // namespace layerlane
