#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace layerlane {

/// The output of a Linear's product on the CPU. Threads fill it with float32 sums, a block at a time.
class ProductOutput {
public:
    /// Finished sums for some outputs and some tokens.
    struct Block {
        int64_t output;
        int64_t outputs;
        int64_t token;
        int64_t tokens;
        const float* sums;
        int64_t outputStride;
        int64_t tokenStride;
        /// What each output's sums are to be multiplied by; null if nothing.
        const float* scales = nullptr;
    };

    /// For `input` [tokens, inputs], in its dtype. `bias` may be undefined.
    ProductOutput(const at::Tensor& input, int64_t outputs, const at::Tensor& bias);

    /// Scales the sums, adds the bias, and rounds once.
    void store(const Block& block) const;
    at::Tensor take() { return std::move(output_); }

private:
    template <typename Result>
    void storeAs(const Block& block) const;

    at::Tensor bias_;
    at::Tensor output_;
};

}  // namespace layerlane
