#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

// The arithmetic of layers that carry a state of fixed size from token to token. On the CPU, the results do
// not depend on how the tokens are divided among calls.
namespace layerlane {

/// Attention in which each head of values remembers a matrix, [key size, value size], in place of the tokens.
/// For each token the matrix decays, has key × update added to it, and is read with the query.
struct LinearAttention {
    /// [batch, tokens, heads of keys, key size]. There may be fewer of these heads than of the values'.
    at::Tensor queries;
    at::Tensor keys;
    /// [batch, tokens, heads, value size].
    at::Tensor values;
    /// In float32, the logarithm of what the matrix is multiplied by: [batch, tokens, heads, 1 or key size].
    at::Tensor logDecays;
    /// In float32, what each update is multiplied by: [batch, tokens, heads].
    at::Tensor strengths;
    /// Under the delta rule, keys have length 1 and queries 1 / sqrt(key size), and the update is the value
    /// less what the matrix gives for the key. Otherwise, as in Mamba-2, it is the value.
    bool isDeltaRule = true;
    /// Whether head h has the keys of head h % (heads of keys), rather than neighbours sharing theirs.
    bool headsAreTiled = false;

    /// The same for only some of the tokens.
    LinearAttention part(int64_t first, int64_t count) const;
    /// Updates `state`, a contiguous float32 [batch, heads, key size, value size]. Fills `output`, which has
    /// the values' shape and dtype.
    void advance(const at::Tensor& state, const at::Tensor& output) const;

    /// Keeps a vector of zeros from being divided by its length.
    static constexpr float epsilon = 1e-6F;
};

/// A convolution of each channel on its own, over the present token and earlier ones.
struct ChannelConvolution {
    /// [channels, 1, width]; and [channels] or undefined.
    at::Tensor weight;
    at::Tensor bias;
    int64_t dilation = 1;

    /// `history` holds the (width - 1) × dilation tokens before `input`, and is moved on past it. All three
    /// are [batch, tokens, channels], in one dtype.
    void advance(const at::Tensor& history, const at::Tensor& input, const at::Tensor& output) const;
};

/// Our own loops on the CPU, and LibTorch's operators for what a GPU's kernels do not take.
void advanceOnCpu(const LinearAttention& call, const at::Tensor& state, const at::Tensor& output);
void advanceWithLibTorch(const LinearAttention& call, const at::Tensor& state, const at::Tensor& output);
void convolveOnCpu(const ChannelConvolution& call, const at::Tensor& history, const at::Tensor& input,
                   const at::Tensor& output);
void convolveWithLibTorch(const ChannelConvolution& call, const at::Tensor& history, const at::Tensor& input,
                          const at::Tensor& output);

}  // namespace layerlane
