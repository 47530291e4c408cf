// The product with a Conv1D's weight: the output is the sum of its rows, each times one input.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <array>

#include "core/kernels/product.h"
#include "core/kernels/threads.h"

namespace layerlane {
namespace {

class SumOfRows final : public Product {
public:
    SumOfRows(const at::Tensor& input, int64_t outputs, const at::Tensor& bias)
        : dtype_(input.scalar_type()),
          input_(at::empty(input.sizes(), at::kFloat).copy_(input)),
          sums_(at::empty({input.size(0), outputs}, at::kFloat)) {
        if (bias.defined()) {
            sums_.copy_(bias);
        } else {
            sums_.zero_();
        }
    }

    void add(int64_t firstRow, const Rows& slice) override {
        const simd::Matrix matrix = asMatrix(slice.values);
        if (slice.scales.defined()) input_.narrow(1, firstRow, matrix.rows).mul_(slice.scales);
        const int64_t tokens = input_.size(0);
        const simd::Input in{input_.const_data_ptr<float>() + firstRow, input_.size(1)};
        const simd::Output out{sums_.mutable_data_ptr<float>(), matrix.columns};

        const int64_t perThread = (matrix.columns + at::get_num_threads() - 1) / at::get_num_threads();
        const int64_t widest =
            std::max<int64_t>((perThread + simd::widestPanel - 1) / simd::widestPanel, 4) * simd::widestPanel;
        shareOut(matrix.columns, tokens < fewestForPanels ? widest : tileColumns,
                 matrix.rows * matrix.columns * tokens, [&](int64_t column, int64_t columns) {
                     const int64_t width = simd::panelWidth();
                     const int64_t inPanels = tokens < fewestForPanels ? 0 : columns / width * width;
                     if (inPanels > 0)
                         addPanels(matrix.part(0, matrix.rows, column, inPanels), in, tokens,
                                   {out.data + column, out.stride});
                     if (inPanels == columns) return;
                     simd::addRows(matrix.part(0, matrix.rows, column + inPanels, columns - inPanels), in,
                                   tokens, {out.data + column + inPanels, out.stride});
                 });
    }

    at::Tensor finish() override {
        input_.reset();
        return sums_.to(dtype_);
    }

private:
    /// Here the tokens need no padding, so tiles pay much sooner than in a Linear.
    static constexpr int64_t fewestForPanels = 4;
    static constexpr int64_t tileColumns = 4 * simd::widestPanel;
    static constexpr int64_t tileDepth = 256;
    static constexpr int64_t tileTokens = 8 * simd::stripRows;

    static void addPanels(const simd::Matrix& matrix, simd::Input in, int64_t tokens, simd::Output out) {
        const int64_t width = simd::panelWidth();
        alignas(64) std::array<float, tileDepth * tileColumns> panels;
        for (int64_t row = 0; row < matrix.rows; row += tileDepth) {
            const int64_t depth = std::min(tileDepth, matrix.rows - row);
            for (int64_t column = 0; column < matrix.columns; column += width)
                simd::widen(matrix.part(row, depth, column, width), {&panels[column * depth], width});
            for (int64_t t = 0; t < tokens; t += tileTokens) {
                for (int64_t column = 0; column < matrix.columns; column += width) {
                    simd::multiplyPanel({in[t] + row, in.stride}, std::min(tileTokens, tokens - t),
                                        &panels[column * depth], depth, {out[t] + column, out.stride});
                }
            }
        }
    }

    at::ScalarType dtype_;
    /// A copy in float32, into which the rows' scales are multiplied.
    at::Tensor input_;
    at::Tensor sums_;
};

}  // namespace

std::unique_ptr<Product> startSumOfRows(const at::Tensor& input, int64_t outputs, const at::Tensor& bias) {
    return std::make_unique<SumOfRows>(input, outputs, bias);
}

}  // namespace layerlane
