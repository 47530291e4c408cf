#include "core/kernels/cpu/token_attention.h"

#include <ATen/ATen.h>

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "core/kernels/cpu/threads.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {
namespace {

void adjustScores(std::span<float> scores, const bool* sees, const float* bias, Scoring scoring) {
    const auto cap = static_cast<float>(scoring.cap);
    for (size_t token = 0; token < scores.size(); ++token) {
        float score = scores[token] * static_cast<float>(scoring.scale);
        if (cap > 0) score = cap * std::tanh(score / cap);
        if (bias != nullptr) score += bias[token];
        scores[token] = sees == nullptr || sees[token] ? score : -std::numeric_limits<float>::infinity();
    }
}

}  // namespace

at::Tensor attendToCache(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                         const at::Tensor& visible, const at::Tensor& bias, Scoring scoring) {
    const int64_t heads = queries.size(1);
    const int64_t group = queries.size(2);
    const int64_t size = queries.size(3);
    const int64_t tokens = keys.size(2);
    const at::Tensor wide = queries.to(at::kFloat).contiguous();
    const at::Tensor result = at::zeros(queries.sizes(), at::kFloat);
    const simd::Matrix firstKeys = asMatrix(keys[0][0]);
    const simd::Matrix firstValues = asMatrix(values[0][0]);

    shareOut(queries.size(0) * heads, 1, 2 * queries.numel() * tokens, [&](int64_t head, int64_t /*one*/) {
        const int64_t sequence = head / heads;
        const auto ofHead = [&](const simd::Matrix& first, const at::Tensor& all) {
            return first.part(0, tokens, sequence * all.stride(0) + head % heads * all.stride(1), size);
        };
        std::vector<float> scores(static_cast<size_t>(group * tokens));
        const simd::Output rows{scores.data(), tokens};
        simd::dotRows(ofHead(firstKeys, keys), {wide.const_data_ptr<float>() + head * group * size, size},
                      group, rows);
        const bool* sees =
            visible.defined() ? visible.const_data_ptr<bool>() + sequence * visible.stride(0) : nullptr;
        for (int64_t query = 0; query < group; ++query) {
            const float* added = bias.defined()
                                     ? bias.const_data_ptr<float>() + (head % heads * group + query) * tokens
                                     : nullptr;
            adjustScores({rows[query], static_cast<size_t>(tokens)}, sees, added, scoring);
            simd::softmax(rows[query], tokens);
        }
        simd::addRows(ofHead(firstValues, values), {scores.data(), tokens}, group,
                      {result.mutable_data_ptr<float>() + head * group * size, size});
    });
    return result.to(queries.scalar_type());
}

}  // namespace layerlane
