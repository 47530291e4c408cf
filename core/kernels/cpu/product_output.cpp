#include "core/kernels/cpu/product_output.h"

#include <ATen/ATen.h>

#include "core/kernels/weight_rows.h"

namespace layerlane {

ProductOutput::ProductOutput(const at::Tensor& input, int64_t outputs, const at::Tensor& bias)
    : bias_(bias.defined() ? bias.to(at::kFloat).contiguous() : bias),
      output_(at::empty({input.size(0), outputs}, input.options())) {}

void ProductOutput::store(const Block& block) const {
    if (block.outputStride == 1 && block.scales == nullptr && !bias_.defined()) {
        const Codec element = codecOf(output_.scalar_type());
        const int64_t itemBytes = output_.element_size();
        auto* to = static_cast<std::byte*>(output_.mutable_data_ptr()) + block.output * itemBytes;
        for (int64_t t = 0; t < block.tokens; ++t)
            simd::narrow(block.sums + t * block.tokenStride, block.outputs, element,
                         to + (block.token + t) * output_.size(1) * itemBytes);
    } else if (output_.scalar_type() == at::kFloat) {
        storeAs<float>(block);
    } else if (output_.scalar_type() == at::kBFloat16) {
        storeAs<at::BFloat16>(block);
    } else {
        storeAs<at::Half>(block);
    }
}

template <typename Result>
void ProductOutput::storeAs(const Block& block) const {
    const float* bias = bias_.defined() ? bias_.const_data_ptr<float>() + block.output : nullptr;
    const int64_t outputs = output_.size(1);
    Result* to = output_.mutable_data_ptr<Result>() + block.token * outputs + block.output;
    for (int64_t t = 0; t < block.tokens; ++t, to += outputs) {
        for (int64_t row = 0; row < block.outputs; ++row) {
            float sum = block.sums[row * block.outputStride + t * block.tokenStride];
            if (block.scales != nullptr) sum *= block.scales[row];
            to[row] = bias != nullptr ? sum + bias[row] : sum;
        }
    }
}

}  // namespace layerlane
