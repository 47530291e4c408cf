// Shares attention out among the CPU's threads; attention_loops.h does the arithmetic.

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "core/base/tile_sizes.h"
#include "core/kernels/attending.h"
#include "core/kernels/cpu/attention_loops.h"
#include "core/kernels/cpu/threads.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {
namespace {

at::Tensor withContiguousRows(const at::Tensor& tensor) {
    return tensor.stride(-1) == 1 ? tensor : tensor.contiguous();
}

/// A head here is one sequence's head of keys, with the group of query heads that share it.
class CpuAttention {
public:
    CpuAttention(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen)
        : rules_(rules),
          queries_(withContiguousRows(queries)),
          keys_{withContiguousRows(seen.keys.numbers), seen.keys.scales},
          values_{withContiguousRows(seen.values.numbers), seen.values.scales},
          isReal_(rules.padding.defined() ? rules.padding.to(at::kBool).contiguous() : rules.padding),
          bias_(rules.bias.defined() ? rules.bias.to(at::kFloat).contiguous() : rules.bias),
          sinks_(rules.sinks.defined() ? rules.sinks.to(at::kFloat).contiguous() : rules.sinks),
          result_(at::empty({queries.size(0), queries.size(1), queries.size(2), rules.resultSize(queries)},
                            queries.options())),
          end_(seen.end),
          tokens_(queries.size(1)),
          keyHeads_(keys_.numbers.size(1)),
          heads_(queries.size(0) * keyHeads_),
          group_(queries.size(2) / keyHeads_),
          size_(queries.size(3)),
          valueSize_(result_.size(3)),
          operations_(2 * queries.numel() * end_) {}

    at::Tensor forManyTokens() const {
        const int64_t rows = tokens_ * group_;
        const int64_t atOnce = simd::queriesAtOnce();
        const int64_t panels = (rows + atOnce - 1) / atOnce;
        shareOut(heads_ * panels, 1, operations_, [&](int64_t task, int64_t /*one*/) {
            const int64_t head = task / panels;
            // The latest queries see the most, so they go first and the short tasks even out the end.
            const int64_t first = (panels - 1 - task % panels) * atOnce;
            const int64_t count = std::min(atOnce, rows - first);
            std::vector<float> numbers(static_cast<size_t>(count * size_));
            const std::vector<simd::Query> queries = queriesOf(head, first, count, {numbers.data(), size_});
            simd::attendMany(headAt(head),
                             {rules_.firstSeenFrom(queries.front().position),
                              rules_.isCausal ? queries.back().position + 1 : end_},
                             queries);
            for (int64_t row = 0; row < count; ++row) store(head, first + row, queries[row].numbers);
        });
        return result_;
    }

    /// A model may have fewer heads than the computer has cores, so the keys are shared out too.
    at::Tensor forOneToken() const {
        const int64_t firstKey = rules_.firstSeenFrom(end_ - 1);
        const int64_t segments = (end_ - firstKey + keysInSegment - 1) / keysInSegment;
        const int64_t partSize = size_ + 2;
        const at::Tensor parts = at::empty({heads_, segments, group_, partSize}, at::kFloat);
        auto* const firstPart = parts.mutable_data_ptr<float>();
        shareOut(heads_ * segments, 1, operations_, [&](int64_t task, int64_t /*one*/) {
            const int64_t head = task / segments;
            const int64_t first = firstKey + task % segments * keysInSegment;
            simd::attendToSegment(
                headAt(head), {first, std::min(first + keysInSegment, end_)},
                queriesOf(head, 0, group_, {firstPart + task * group_ * partSize, partSize}));
        });
        shareOut(heads_ * group_, 4, parts.numel(), [&](int64_t first, int64_t count) {
            for (int64_t query = first; query < first + count; ++query) {
                const int64_t head = query / group_;
                float* own = firstPart + (head * segments * group_ + query % group_) * partSize;
                joinSegments({own, group_ * partSize}, segments, sinkOf(head, query % group_));
                store(head, query % group_, own);
            }
        });
        return result_;
    }

private:
    simd::HeadRows rowsOf(const HeadTensor& all, int64_t head) const {
        const auto startIn = [&](const at::Tensor& tensor) {
            return static_cast<const std::byte*>(tensor.const_data_ptr()) +
                   (head / keyHeads_ * tensor.stride(0) + head % keyHeads_ * tensor.stride(1)) *
                       tensor.element_size();
        };
        return {startIn(all.numbers), codecOf(all.numbers.scalar_type()), all.numbers.stride(2), all.room(),
                all.scales.defined() ? startIn(all.scales) : nullptr};
    }

    simd::Head headAt(int64_t head) const {
        return {
            rowsOf(keys_, head),
            rowsOf(values_, head),
            size_,
            static_cast<float>(rules_.scoring.scale),
            static_cast<float>(rules_.scoring.cap),
            rules_.isCausal,
            rules_.window,
            isReal_.defined() ? isReal_.const_data_ptr<bool>() + head / keyHeads_ * isReal_.size(1) : nullptr,
            valueSize_};
    }

    /// As the binary logarithm of its weight.
    float sinkOf(int64_t head, int64_t row) const {
        if (!sinks_.defined()) return simd::noSink;
        return sinks_.const_data_ptr<float>()[head % keyHeads_ * group_ + row % group_] *
               std::numbers::log2e_v<float>;
    }

    /// A head's rows are its group's queries for the first token, then for the second, and so on.
    int64_t offsetIn(const at::Tensor& tensor, int64_t head, int64_t row) const {
        return head / keyHeads_ * tensor.stride(0) + row / group_ * tensor.stride(1) +
               (head % keyHeads_ * group_ + row % group_) * tensor.stride(2);
    }

    /// Widens them into `room`.
    std::vector<simd::Query> queriesOf(int64_t head, int64_t first, int64_t count, simd::Output room) const {
        const simd::Matrix all{queries_.const_data_ptr(), codecOf(queries_.scalar_type())};
        std::vector<simd::Query> queries;
        queries.reserve(count);
        for (int64_t row = first; row < first + count; ++row) {
            const int64_t later = tokens_ - 1 - row / group_;
            simd::widen(all.part(0, 1, offsetIn(queries_, head, row), size_), {room[row - first], 0});
            const float* bias = !bias_.defined()
                                    ? nullptr
                                    : bias_.const_data_ptr<float>() + later +
                                          (head % keyHeads_ * group_ + row % group_) * bias_.size(1);
            queries.push_back({room[row - first], end_ - 1 - later, bias, sinkOf(head, row)});
        }
        return queries;
    }

    /// Leaves one query's result in its first segment's place.
    void joinSegments(simd::Output parts, int64_t segments, float sink) const {
        float unit = std::max(parts[0][size_], sink);
        for (int64_t segment = 1; segment < segments; ++segment) unit = std::max(unit, parts[segment][size_]);
        const float firstShare = std::exp2(parts[0][size_] - unit);
        simd::multiplyBy(firstShare, parts[0], valueSize_);
        float total = firstShare * parts[0][size_ + 1] + std::exp2(sink - unit);
        for (int64_t segment = 1; segment < segments; ++segment) {
            const float share = std::exp2(parts[segment][size_] - unit);
            simd::addRows({parts[segment], Codec::Float32, 1, valueSize_, size_}, {&share, 0}, 1, parts);
            total += share * parts[segment][size_ + 1];
        }
        simd::multiplyBy(total == 0 ? 0 : 1 / total, parts[0], valueSize_);
    }

    void store(int64_t head, int64_t row, const float* numbers) const {
        simd::narrow(numbers, valueSize_, codecOf(result_.scalar_type()),
                     static_cast<std::byte*>(result_.mutable_data_ptr()) +
                         offsetIn(result_, head, row) * result_.element_size());
    }

    const Attending& rules_;
    at::Tensor queries_;
    HeadTensor keys_;
    HeadTensor values_;
    at::Tensor isReal_;
    at::Tensor bias_;
    at::Tensor sinks_;
    at::Tensor result_;
    int64_t end_;
    int64_t tokens_;
    int64_t keyHeads_;
    int64_t heads_;
    int64_t group_;
    int64_t size_;
    int64_t valueSize_;
    int64_t operations_;
};

}  // namespace

at::Tensor attendOnCpu(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen) {
    const CpuAttention attention(rules, queries, seen);
    return queries.size(1) == 1 ? attention.forOneToken() : attention.forManyTokens();
}

}  // namespace layerlane
