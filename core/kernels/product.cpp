#include "core/kernels/product.h"

#include <ATen/ATen.h>
#include <ATen/cpu/Utils.h>

#include "core/base/tile_sizes.h"
#include "core/kernels/cuda/gpu_product.h"

namespace layerlane {
namespace {

class TiledProduct final : public Product {
public:
    TiledProduct(const at::Tensor& input, int64_t outputs, at::Tensor bias, RowIs rowIs, int64_t tileElements)
        : input_(input.contiguous()),
          outputs_(outputs),
          bias_(std::move(bias)),
          rowIs_(rowIs),
          tileElements_(tileElements) {}

    void add(int64_t firstRow, const WeightRows& slice) override {
        const at::ScalarType dtype = input_.scalar_type();
        if (rowIs_ == RowIs::Input) {
            output_ = at::linear(input_, slice.widened(dtype).t(), bias_);
            return;
        }
        if (!input_.is_cpu()) {
            output_ = gpu::multiply(input_, {slice.values.contiguous(), slice.scales}, bias_);
            return;
        }
        const int64_t tileRows = sliceRows(input_.size(1), tileElements_);
        for (int64_t row = 0; row < slice.values.size(0); row += tileRows) {
            const int64_t rows = std::min(tileRows, slice.values.size(0) - row);
            at::Tensor tile = slice.narrow(row, rows).widened(dtype);
            // The CPU's libraries choose their path, and so their rounding, by alignment.
            if (reinterpret_cast<uintptr_t>(tile.const_data_ptr()) % 64 != 0) tile = tile.clone();
            const at::Tensor part =
                at::linear(input_, tile, bias_.defined() ? bias_.narrow(0, firstRow + row, rows) : bias_);
            if (!output_.defined())
                output_ = rows == outputs_ ? part : at::empty({input_.size(0), outputs_}, input_.options());
            if (rows < outputs_) output_.narrow(1, firstRow + row, rows).copy_(part);
        }
    }

    at::Tensor finish() override { return std::move(output_); }

private:
    at::Tensor input_;
    int64_t outputs_;
    at::Tensor bias_;
    RowIs rowIs_;
    int64_t tileElements_;
    at::Tensor output_;
};

bool cpuMultipliesBFloat16() {
    static const bool native =
        std::ranges::any_of(at::cpu::get_cpu_capabilities(), [](const auto& capability) {
            const auto& [name, value] = capability;
            return (name == "avx512_bf16" || name == "amx_bf16") && value.isBool() && value.toBool();
        });
    return native && at::hasMKLDNN();
}

}  // namespace

std::unique_ptr<Product> startTiledProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias,
                                           Product::RowIs rowIs, int64_t tileElements) {
    return std::make_unique<TiledProduct>(input, outputs, bias, rowIs, tileElements);
}

std::unique_ptr<Product> Product::start(const at::Tensor& input, int64_t outputs, const at::Tensor& bias,
                                        RowIs rowIs) {
    if (!input.is_cpu()) return startTiledProduct(input, outputs, bias, rowIs, gpuTileElements);
    if (rowIs == RowIs::Input) return startSumOfRows(input, outputs, bias);
    if (input.size(0) >= manyTokens && input.scalar_type() == at::kBFloat16 && cpuMultipliesBFloat16())
        return startTiledProduct(input, outputs, bias, rowIs, sliceElements);
    return startDotProduct(input, outputs, bias);
}

}  // namespace layerlane
