// Shares recurrent layers out among the CPU's threads; recurrence_loops.h does the arithmetic.

#include "core/kernels/recurrence.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/kernels/cpu/recurrence_loops.h"
#include "core/kernels/cpu/scratch.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {
namespace {

/// So many tokens are widened to float32 at a time.
constexpr int64_t widenedTokens = 32;

int64_t inWholeRows(int64_t count) {
    return (count + simd::recurrenceMultiple - 1) / simd::recurrenceMultiple * simd::recurrenceMultiple;
}

/// Some numbers of each token of one sequence, in a tensor that is [batch, tokens, …].
class TokenRows {
public:
    /// `offset` is that of the first of the `size` numbers within a token.
    TokenRows(const at::Tensor& tensor, int64_t sequence, int64_t offset, int64_t size)
        : itemBytes_(tensor.element_size()),
          start_(static_cast<std::byte*>(tensor.data_ptr()) +
                 (sequence * tensor.stride(0) + offset) * itemBytes_),
          rows_{start_, codecOf(tensor.scalar_type()), tensor.size(1), size, tensor.stride(1)} {}

    void read(int64_t first, int64_t count, simd::Output to) const {
        if (count > 0) simd::widen(rows_.part(first, count, 0, rows_.columns), to);
    }
    void write(int64_t first, int64_t count, simd::Output from) const {
        for (int64_t row = 0; row < count; ++row)
            simd::narrow(from[row], rows_.columns, rows_.element,
                         start_ + (first + row) * rows_.stride * itemBytes_);
    }

private:
    int64_t itemBytes_;
    std::byte* start_;
    simd::Matrix rows_;
};

/// One head of one sequence of a LinearAttention.
class HeadRecurrence {
public:
    HeadRecurrence(const LinearAttention& call, const at::Tensor& state, int64_t task)
        : call_(call),
          sequence_(task / state.size(1)),
          head_(task % state.size(1)),
          keyHead_(call.headsAreTiled ? head_ % call.keys.size(2)
                                      : head_ / (state.size(1) / call.keys.size(2))),
          keySize_(state.size(2)),
          valueSize_(state.size(3)),
          stored_{state.mutable_data_ptr<float>() + task * keySize_ * valueSize_, valueSize_} {}

    void advance(const at::Tensor& output) const {
        const int64_t tokens = output.size(1);
        const int64_t atOnce = std::min(tokens, widenedTokens);
        const int64_t keyWidth = inWholeRows(keySize_);
        const int64_t valueWidth = inWholeRows(valueSize_);
        // A copy has whole vectors, and rows that do not crowd into a few sets of the cache.
        const bool copiesState = tokens > 1 || valueWidth != valueSize_;
        const int64_t stride = valueWidth + simd::recurrenceMultiple;
        const int64_t room = atOnce * (3 * keyWidth + valueWidth) + (copiesState ? keySize_ * stride : 0);
        const simd::Output queries{simd::scratchOf(room), keyWidth};
        std::fill_n(queries.data, room, 0.0F);
        const simd::Output keys{queries[atOnce], keyWidth};
        const simd::Output decays{keys[atOnce], keyWidth};
        const simd::Output values{decays[atOnce], valueWidth};
        const simd::Output state = copiesState ? simd::Output{values[atOnce], stride} : stored_;
        if (copiesState) copyState(stored_, state);

        std::array<float, widenedTokens> strengths{};
        for (int64_t first = 0; first < tokens; first += atOnce) {
            const int64_t count = std::min(atOnce, tokens - first);
            readKeys(call_.queries, first, count, queries, 1 / std::sqrt(static_cast<float>(keySize_)));
            readKeys(call_.keys, first, count, keys, 1);
            rowsOf(call_.values, head_).read(first, count, values);
            for (int64_t token = 0; token < count; ++token) {
                strengths.at(token) = *numbersOf(call_.strengths, first + token);
                readDecays(first + token, decays[token]);
            }
            simd::scanHead({count,
                            keySize_,
                            {queries.data, keyWidth},
                            {keys.data, keyWidth},
                            {decays.data, keyWidth},
                            strengths.data(),
                            call_.isDeltaRule,
                            values},
                           state, valueWidth);
            rowsOf(output, head_).write(first, count, values);
        }
        if (copiesState) copyState(state, stored_);
    }

private:
    TokenRows rowsOf(const at::Tensor& tensor, int64_t head) const {
        return {tensor, sequence_, head * tensor.stride(2), tensor.size(3)};
    }

    const float* numbersOf(const at::Tensor& tensor, int64_t token) const {
        return tensor.const_data_ptr<float>() + sequence_ * tensor.stride(0) + token * tensor.stride(1) +
               head_ * tensor.stride(2);
    }

    void readKeys(const at::Tensor& all, int64_t first, int64_t count, simd::Output to, float length) const {
        rowsOf(all, keyHead_).read(first, count, to);
        for (int64_t token = 0; call_.isDeltaRule && token < count; ++token)
            simd::scaleToLength(length, to[token], to.stride, LinearAttention::epsilon);
    }

    void readDecays(int64_t token, float* to) const {
        const float* logarithms = numbersOf(call_.logDecays, token);
        // A smaller factor would leave subnormal numbers, which are slow and count for nothing.
        const auto decay = [](float logarithm) { return logarithm < -50 ? 0 : std::exp(logarithm); };
        if (call_.logDecays.size(3) == 1) {
            std::fill_n(to, keySize_, decay(*logarithms));
            return;
        }
        const int64_t stride = call_.logDecays.stride(3);
        for (int64_t row = 0; row < keySize_; ++row) to[row] = decay(logarithms[row * stride]);
    }

    void copyState(simd::Output from, simd::Output to) const {
        for (int64_t row = 0; row < keySize_; ++row) std::copy_n(from[row], valueSize_, to[row]);
    }

    const LinearAttention& call_;
    int64_t sequence_;
    int64_t head_;
    int64_t keyHead_;
    int64_t keySize_;
    int64_t valueSize_;
    simd::Output stored_;
};

}  // namespace

void advanceOnCpu(const LinearAttention& call, const at::Tensor& state, const at::Tensor& output) {
    shareOut(state.size(0) * state.size(1), 1, 4 * state.numel() * output.size(1),
             [&](int64_t task, int64_t /*one*/) { HeadRecurrence(call, state, task).advance(output); });
}

void convolveOnCpu(const ChannelConvolution& call, const at::Tensor& history, const at::Tensor& input,
                   const at::Tensor& output) {
    constexpr int64_t band = 512;
    const at::Tensor weight = call.weight.contiguous();
    const int64_t width = weight.size(2);
    const int64_t earlier = history.size(1);
    const int64_t tokens = input.size(1);
    const int64_t atOnce = std::min(tokens, widenedTokens);
    const int64_t bands = (input.size(2) + band - 1) / band;
    // Turning the weights to lie along the channels costs about as much as a few tokens.
    shareOut(input.size(0) * bands, 1, input.size(0) * weight.numel() * (tokens + 4),
             [&](int64_t task, int64_t /*one*/) {
                 const int64_t channel = task % bands * band;
                 const int64_t channels = std::min(band, input.size(2) - channel);
                 const auto own = [&](const at::Tensor& tensor) {
                     return TokenRows(tensor, task / bands, channel, channels);
                 };
                 const int64_t room = (2 * width + 2 + earlier + atOnce) * band;
                 const simd::Output taps{simd::scratchOf(room), band};
                 if (channels < band || !call.bias.defined()) std::fill_n(taps.data, room, 0.0F);
                 float* const byChannel = taps[width];
                 float* const bias = taps[2 * width];
                 const simd::Output sums{bias + band, band};
                 const simd::Output rows{sums[1], band};
                 const auto widenPart = [&](const at::Tensor& all, int64_t each, float* to) {
                     const simd::Matrix numbers{all.const_data_ptr(), codecOf(all.scalar_type())};
                     simd::widen(numbers.part(0, 1, channel * each, channels * each), {to, 0});
                 };
                 widenPart(weight, width, byChannel);
                 if (call.bias.defined()) widenPart(call.bias, 1, bias);
                 for (int64_t tap = 0; tap < width; ++tap) {
                     for (int64_t at = 0; at < channels; ++at) taps[tap][at] = byChannel[at * width + tap];
                 }

                 own(history).read(0, earlier, rows);
                 const TokenRows results = own(output);
                 for (int64_t first = 0; first < tokens; first += atOnce) {
                     const int64_t count = std::min(atOnce, tokens - first);
                     own(input).read(first, count, {rows[earlier], band});
                     for (int64_t token = 0; token < count; ++token) {
                         std::copy_n(bias, band, sums.data);
                         simd::addProducts({taps.data, band}, {rows[token], band * call.dilation}, width,
                                           sums.data, channels);
                         results.write(first + token, 1, sums);
                     }
                     std::copy(rows[count], rows[count + earlier], rows.data);
                 }
                 own(history).write(0, earlier, rows);
             });
}

}  // namespace layerlane
