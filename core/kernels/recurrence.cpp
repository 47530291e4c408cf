#include "core/kernels/recurrence.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/kernels/cuda/recurrent_calls.h"

namespace layerlane {
namespace {

bool suitsRecurrenceLoops(const at::Tensor& input) {
    return input.is_cpu() && input.scalar_type() != at::kDouble && input.stride(-1) == 1;
}

/// Some tokens of a LinearAttention, taken together by products of matrices. Its tensors are float32, and
/// [batch, heads, tokens, size].
class TokenBlock {
public:
    TokenBlock(const LinearAttention& call, const at::Tensor& state)
        : call_(call),
          state_(state),
          queries_(forEachHead(call.queries)),
          keys_(forEachHead(call.keys)),
          decays_(call.logDecays.transpose(1, 2).cumsum(2)) {
        if (call.isDeltaRule) queries_ = queries_ / std::sqrt(static_cast<double>(keys_.size(3)));
    }

    at::Tensor advance() const {
        const at::Tensor strengths = call_.strengths.transpose(1, 2).unsqueeze(3);
        at::Tensor updates = call_.values.transpose(1, 2).to(at::kFloat);
        if (call_.isDeltaRule) updates = updates - readEarlierState(keys_);
        updates = updates * strengths;
        // Each update also depends on those before it in the block.
        if (call_.isDeltaRule && keys_.size(2) > 1)
            updates = at::linalg_solve_triangular(overlaps(keys_) * strengths, updates, /*upper=*/false,
                                                  /*left=*/true, /*unitriangular=*/true);
        at::Tensor output = readEarlierState(queries_);
        output += at::matmul(overlaps(queries_), updates);
        const at::Tensor last = decays_.slice(2, -1);
        state_.mul_(last.exp().transpose(2, 3));
        state_.add_(at::matmul((keys_ * (last - decays_).exp_()).transpose(2, 3), updates));
        return output.transpose(1, 2);
    }

private:
    at::Tensor forEachHead(const at::Tensor& vectors) const {
        at::Tensor wide = vectors.transpose(1, 2).to(at::kFloat).contiguous();
        if (call_.isDeltaRule)
            wide = wide * wide.square().sum(-1, /*keepdim=*/true).add_(LinearAttention::epsilon).rsqrt_();
        const int64_t copies = state_.size(1) / wide.size(1);
        const int64_t axis = call_.headsAreTiled ? 1 : 2;
        return at::stack(std::vector(static_cast<size_t>(copies), wide), axis).flatten(1, 2);
    }

    at::Tensor readEarlierState(const at::Tensor& vectors) const {
        return at::matmul(vectors * decays_.exp(), state_);
    }

    /// For each token's vector, its product with what is left of the keys up to its own.
    at::Tensor overlaps(const at::Tensor& vectors) const {
        // The later keys' gaps would be growths, which could overflow before they are dropped.
        const at::Tensor kept = (decays_.unsqueeze(3) - decays_.unsqueeze(2)).clamp_max_(0).exp_();
        if (kept.size(4) == 1)
            return at::matmul(vectors, keys_.transpose(2, 3)).mul_(kept.squeeze(4)).tril_();
        return kept.mul_(vectors.unsqueeze(3)).mul_(keys_.unsqueeze(2)).sum(-1).tril_();
    }

    const LinearAttention& call_;
    const at::Tensor& state_;
    at::Tensor queries_;
    at::Tensor keys_;
    /// The logarithm of how far the state has decayed since the block began.
    at::Tensor decays_;
};

}  // namespace

LinearAttention LinearAttention::part(int64_t first, int64_t count) const {
    LinearAttention some = *this;
    if (count == values.size(1)) return some;
    for (at::Tensor* tensor : {&some.queries, &some.keys, &some.values, &some.logDecays, &some.strengths})
        *tensor = tensor->narrow(1, first, count);
    return some;
}

void LinearAttention::advance(const at::Tensor& state, const at::Tensor& output) const {
    if (const gpu::RecurrenceCall call{*this, state, output}; call.suitsKernel()) {
        gpu::compute(call);
        return;
    }
    const bool suitsLoops =
        suitsRecurrenceLoops(queries) && suitsRecurrenceLoops(keys) && suitsRecurrenceLoops(values);
    (suitsLoops ? &advanceOnCpu : &advanceWithLibTorch)(*this, state, output);
}

void advanceWithLibTorch(const LinearAttention& call, const at::Tensor& state, const at::Tensor& output) {
    // Blocks are so short that what each takes is at most eight times the state.
    const int64_t half = std::min(state.size(2), state.size(3)) / 2;
    const int64_t fitting = call.logDecays.size(3) == 1 ? half : static_cast<int64_t>(std::sqrt(half));
    const int64_t atOnce = std::clamp<int64_t>(fitting, 1, 64);
    for (int64_t first = 0; first < output.size(1); first += atOnce) {
        const int64_t count = std::min(atOnce, output.size(1) - first);
        const LinearAttention part = call.part(first, count);
        output.narrow(1, first, count).copy_(TokenBlock(part, state).advance());
    }
}

void ChannelConvolution::advance(const at::Tensor& history, const at::Tensor& input,
                                 const at::Tensor& output) const {
    if (const gpu::ConvolutionCall call{*this, history, input, output}; call.suitsKernel()) {
        gpu::compute(call);
        return;
    }
    (suitsRecurrenceLoops(input) ? &convolveOnCpu : &convolveWithLibTorch)(*this, history, input, output);
}

void convolveWithLibTorch(const ChannelConvolution& call, const at::Tensor& history, const at::Tensor& input,
                          const at::Tensor& output) {
    const auto& [weight, bias, dilation] = call;
    const int64_t tokens = input.size(1);
    const at::Tensor all = at::cat({history, input}, 1);
    const at::Tensor taps = weight.squeeze(1).to(at::kFloat);
    const at::Tensor sums = at::zeros(input.sizes(), taps.options());
    if (bias.defined()) sums.add_(bias);
    for (int64_t tap = 0; tap < taps.size(1); ++tap)
        sums.addcmul_(all.narrow(1, tap * dilation, tokens), taps.select(1, tap));
    output.copy_(sums);
    history.copy_(all.slice(1, tokens));
}

}  // namespace layerlane
