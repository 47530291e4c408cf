#include "core/models/parts/headwise_linear.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/kernels/single_steps.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {
namespace {

void forEachSliceOf(const Weight& matrix, const StoredMatrix::Visit& visit) {
    if (matrix.stored() != nullptr) return matrix.stored()->forEachSlice(visit);
    visit(0, {matrix.get().contiguous()});
}

}  // namespace

HeadwiseLinear::HeadwiseLinear(int64_t heads, int64_t rowsEach, int64_t columns, int64_t widest,
                               at::ScalarType dtype, std::string className)
    : Linear(std::move(className), columns, heads * rowsEach, {false, dtype}),
      matrix_(*weights().front()),
      heads_(heads),
      rowsEach_(rowsEach),
      widest_(widest) {}

void HeadwiseLinear::requireRowsIn(const QuantisationConfig& quantisation) const {
    if (storesTranspose(
            quantisation.encodingOf({{path()}, matrix_.peek().size(0), matrix_.peek().size(1)}).codec))
        throw NotBuiltIn(
            concat(inQuotes(path()), " is quantised as ", quantisation.name,
                   ", which cannot be taken head by head. Use another quantisation of the model."));
}

ModuleDemands HeadwiseLinear::demands() const {
    const int64_t each = heads_ * widest_ * matrix_.peek().element_size();
    // A GPU widens the whole matrix, as it does if the rows are inputs.
    return {.inputBytes = each,
            .outputBytes = each,
            .cpuWorkingBytes = each + 12 * widest_,
            .gpuWorkingBytes = 3 * each,
            .operators = 4 + heads_,
            .takesRows = true,
            .rowsAreInputs = true};
}

Value HeadwiseLinear::forward(Arguments& arguments) {
    const at::Tensor& input = arguments.tensor(0);
    const auto& rows = arguments.positional.at(1).as<Rows>();
    const at::Tensor tokens = input.flatten(0, 1);
    return (input.is_cpu() ? onCpu(tokens, rows) : onGpu(tokens, rows)).unflatten(0, {input.size(0), -1});
}

at::Tensor HeadwiseLinear::onCpu(const at::Tensor& input, const Rows& rows) const {
    const StoredMatrix* stored = matrix_.stored();
    const Product::Operand operand{rows.rowIs == Product::RowIs::Output ? rows.count : matrix_.peek().size(1),
                                   rows.rowIs, stored != nullptr ? stored->encoding() : Encoding(),
                                   stored != nullptr && stored->wantsExactProducts()};
    at::Tensor output = at::empty({input.size(0), heads_, operand.outputs}, input.options());
    // A head that a slice cuts is put together first, so that its product is the same on every lane.
    WeightRows begun;
    forEachSliceOf(matrix_, [&](int64_t firstRow, const WeightRows& slice) {
        const int64_t endRow = firstRow + slice.rows();
        for (int64_t head = firstRow / rowsEach_; head * rowsEach_ < endRow; ++head) {
            const int64_t start = head * rowsEach_ + rows.first;
            const int64_t first = std::max(start, firstRow);
            const int64_t end = std::min(start + rows.count, endRow);
            if (first >= end) continue;
            WeightRows own = slice.narrow(first - firstRow, end - first);
            if (end - first < rows.count) {
                if (first == start) {
                    begun = own;
                    begun.values = at::empty({rows.count, own.values.size(1)}, own.values.options());
                }
                begun.values.narrow(0, first - start, end - first).copy_(own.values);
                if (end < start + rows.count) continue;
                own = begun;
            }
            const auto product = Product::start(input.select(1, head), operand, {});
            product->add(0, own);
            output.select(1, head).copy_(product->finish());
        }
    });
    return output;
}

at::Tensor HeadwiseLinear::onGpu(const at::Tensor& input, const Rows& rows) const {
    at::Tensor output;
    forEachSliceOf(matrix_, [&](int64_t /*firstRow*/, const WeightRows& whole) {
        const at::Tensor blocks =
            whole.widened(input.scalar_type()).unflatten(0, {heads_, -1}).narrow(1, rows.first, rows.count);
        output = tokenwise(input.flatten(1), [&](const at::Tensor& tokens) {
            return at::bmm(tokens.unflatten(1, {heads_, -1}).transpose(0, 1).contiguous(),
                           rows.rowIs == Product::RowIs::Output ? blocks.transpose(1, 2) : blocks)
                .transpose(0, 1)
                .flatten(1);
        });
    });
    return output.contiguous().unflatten(1, {heads_, -1});
}

}  // namespace layerlane
