// The product with a matrix whose rows belong to inputs, as a Conv1D's and GPTQ's do: the output is the sum
// of its rows, each times one input.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/base/tile_sizes.h"
#include "core/kernels/cpu/slice_view.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/product.h"
#include "core/kernels/single_steps.h"

namespace layerlane {
namespace {

/// Handed from one product to the next, since fresh memory would cost a page fault for every 1,024 sums.
thread_local std::vector<float> spareSums;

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
        partSums_.assign(sumsAsForOneToken(input.size(0)) ? static_cast<size_t>(parts * sums_.numel()) : 0,
                         0);
    }

    void add(int64_t firstOfValues, const WeightRows& slice) override {
        const SliceView matrix(slice);
        const int64_t firstRow = firstOfValues * slice.rowsInEach();
        const simd::Output factors{input_.mutable_data_ptr<float>() + firstRow, input_.size(1)};
        for (int64_t row = 0; matrix.leavesRowScales() && row < matrix.rows(); ++row) {
            const float scale = matrix.rowScale(row);
            for (int64_t t = 0; t < input_.size(0); ++t) factors[t][row] *= scale;
        }
        const simd::Input in{input_.const_data_ptr<float>() + firstRow, input_.size(1)};
        if (!partSums_.empty()) {
            addForFewTokens(matrix, firstRow, in);
        } else {
            addForManyTokens(matrix, in);
        }
    }

    at::Tensor finish() override {
        input_.reset();
        auto* const sums = sums_.mutable_data_ptr<float>();
        for (auto part = partSums_.begin(); part != partSums_.end(); part += sums_.numel())
            std::transform(sums, sums + sums_.numel(), part, sums, std::plus());
        spareSums = std::move(partSums_);
        return sums_.to(dtype_);
    }

private:
    /// With few tokens, runs of rows go to so many sums in turn. Threads can then take whole rows, which
    /// memory delivers much faster than halves, and the order of summing still depends on the shape alone.
    static constexpr int64_t parts = 4;
    static constexpr int64_t runRows = 96;
    static constexpr int64_t tileColumns = 4 * simd::widestPanel;
    static constexpr int64_t tileDepth = 256;
    static constexpr int64_t tileTokens = 8 * simd::stripRows;

    void addForFewTokens(const SliceView& matrix, int64_t firstRow, simd::Input in) {
        const int64_t tokens = input_.size(0);
        const int64_t bands = (at::get_num_threads() + parts - 1) / parts;
        const int64_t bandColumns = (matrix.columns() / bands / tileColumns + 1) * tileColumns;
        const int64_t firstRun = firstRow / runRows;
        shareOut(parts * bands, 1, matrix.rows() * matrix.columns() * tokens,
                 [&](int64_t piece, int64_t /*one*/) {
                     const int64_t column = piece / parts * bandColumns;
                     const int64_t columns = std::min(bandColumns, matrix.columns() - column);
                     for (int64_t run = firstRun + piece % parts; columns > 0; run += parts) {
                         const int64_t row = std::max<int64_t>(run * runRows - firstRow, 0);
                         const int64_t rows = std::min((run + 1) * runRows - firstRow, matrix.rows()) - row;
                         if (rows <= 0) break;
                         addRows(matrix, {row, rows, column, columns}, {in.data + row, in.stride}, tokens,
                                 {&partSums_[run % parts * sums_.numel() + column], matrix.columns()});
                     }
                 });
    }

    void addForManyTokens(const SliceView& matrix, simd::Input in) const {
        const int64_t tokens = input_.size(0);
        const simd::Output out{sums_.mutable_data_ptr<float>(), matrix.columns()};
        shareOut(matrix.columns(), tileColumns, matrix.rows() * matrix.columns() * tokens,
                 [&](int64_t column, int64_t columns) {
                     const int64_t inPanels = columns / simd::panelWidth() * simd::panelWidth();
                     if (inPanels > 0)
                         addPanels(matrix, column, inPanels, in, tokens, {out.data + column, out.stride});
                     if (inPanels == columns) return;
                     addRows(matrix, {0, matrix.rows(), column + inPanels, columns - inPanels}, in, tokens,
                             {out.data + column + inPanels, out.stride});
                 });
    }

    static void addRows(const SliceView& matrix, const simd::Tile& part, simd::Input in, int64_t tokens,
                        simd::Output out) {
        if (const simd::Matrix* numbers = matrix.numbers())
            return simd::addRows(numbers->part(part.row, part.rows, part.column, part.columns), in, tokens,
                                 out);
        constexpr int64_t decodedRows = runRows / 2;
        alignas(64) std::array<float, decodedRows * tileColumns> tile;
        for (int64_t row = 0; row < part.rows; row += decodedRows) {
            const int64_t rows = std::min(decodedRows, part.rows - row);
            for (int64_t column = 0; column < part.columns; column += tileColumns) {
                const int64_t columns = std::min(tileColumns, part.columns - column);
                matrix.widen({part.row + row, rows, part.column + column, columns},
                             {tile.data(), tileColumns});
                simd::addRows({tile.data(), Codec::Float32, rows, columns, tileColumns},
                              {in.data + row, in.stride}, tokens, {out.data + column, out.stride});
            }
        }
    }

    static void addPanels(const SliceView& matrix, int64_t firstColumn, int64_t columns, simd::Input in,
                          int64_t tokens, simd::Output out) {
        const int64_t width = simd::panelWidth();
        alignas(64) std::array<float, tileDepth * tileColumns> panels;
        for (int64_t row = 0; row < matrix.rows(); row += tileDepth) {
            const int64_t depth = std::min(tileDepth, matrix.rows() - row);
            for (int64_t column = 0; column < columns; column += width)
                matrix.widen({row, depth, firstColumn + column, width}, {&panels[column * depth], width});
            for (int64_t t = 0; t < tokens; t += tileTokens) {
                for (int64_t column = 0; column < columns; column += width) {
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
    std::vector<float> partSums_ = std::move(spareSums);
};

}  // namespace

std::unique_ptr<Product> startSumOfRows(const at::Tensor& input, int64_t outputs, const at::Tensor& bias) {
    return std::make_unique<SumOfRows>(input, outputs, bias);
}

}  // namespace layerlane
