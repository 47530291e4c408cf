#include "core/kernels/product.h"

#include <ATen/ATen.h>

#include "core/base/encoding_costs.h"
#include "core/base/tile_sizes.h"
#include "core/kernels/cpu/processor.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/cuda/gpu_product.h"
#include "core/kernels/single_steps.h"

namespace layerlane {
namespace {

class TiledProduct final : public Product {
public:
    TiledProduct(const at::Tensor& input, int64_t outputs, at::Tensor bias, int64_t tileElements)
        : input_(input.contiguous()),
          outputs_(outputs),
          bias_(std::move(bias)),
          tileElements_(tileElements) {}

    void add(int64_t firstRow, const WeightRows& slice) override {
        const at::ScalarType dtype = input_.scalar_type();
        const int64_t tileRows = sliceRows(input_.size(1), tileElements_);
        const LibTorchThreads unlimited(/*limits=*/false);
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
    int64_t tileElements_;
    at::Tensor output_;
};

class GpuProduct final : public Product {
public:
    GpuProduct(const at::Tensor& input, at::Tensor bias, RowIs rowIs)
        : input_(input.contiguous()), bias_(std::move(bias)), rowIs_(rowIs) {}

    void add(int64_t /*firstRow*/, const WeightRows& whole) override {
        output_ = gpu::multiply(input_, {whole, bias_, rowIs_ == RowIs::Input});
    }

    at::Tensor finish() override { return std::move(output_); }

private:
    at::Tensor input_;
    at::Tensor bias_;
    RowIs rowIs_;
    at::Tensor output_;
};

bool cpuMultipliesBFloat16() {
    static const bool native = processorHas("avx512_bf16") || processorHas("amx_bf16");
    return native && at::hasMKLDNN();
}

}  // namespace

std::unique_ptr<Product> startTiledProduct(const at::Tensor& input, int64_t outputs, const at::Tensor& bias,
                                           int64_t tileElements) {
    return std::make_unique<TiledProduct>(input, outputs, bias, tileElements);
}

std::unique_ptr<Product> Product::start(const at::Tensor& input, const Operand& weight,
                                        const at::Tensor& bias) {
    const Encoding& encoding = weight.encoding;
    const RowIs rowIs = storesTranspose(encoding.codec) ? RowIs::Input : weight.rowIs;
    if (!input.is_cpu()) return std::make_unique<GpuProduct>(input, bias, rowIs);
    if (rowIs == RowIs::Input) return startSumOfRows(input, weight.outputs, bias);
    if (roundsInputs(encoding) && !weight.isExact) return startRoundedProduct(input, weight.outputs, bias);
    if (!sumsAsForOneToken(input.size(0)) && input.scalar_type() == at::kBFloat16 &&
        mayWidenForLibTorch(encoding) && cpuMultipliesBFloat16())
        return startTiledProduct(input, weight.outputs, bias, sliceElements);
    return startDotProduct(input, weight.outputs, bias);
}

}  // namespace layerlane
