// Attention by LibTorch's fused kernels, which are given masks for a few queries at a time.

#include <ATen/ATen.h>

#include <array>
#include <limits>

#include "core/base/attention_sizes.h"
#include "core/kernels/attending.h"
#include "core/kernels/fused_attention.h"

namespace layerlane {
namespace {

/// Some of a call's queries, and the rows of the keys that they are given.
class Piece {
public:
    /// `queries` are [batch, heads, tokens, size], of which it takes `count` from `first` on.
    Piece(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen, int64_t first,
          int64_t count)
        : rules_(rules),
          seen_(seen),
          queries_(queries.narrow(tokenAxis, first, count)),
          count_(count),
          later_(queries.size(tokenAxis) - first - count),
          position_(seen.end - later_ - count),
          firstKey_(rules.firstSeenFrom(position_)),
          keys_((rules.isCausal ? position_ + count : seen.end) - firstKey_),
          wraps_(firstKey_ % seen.keys.room() + keys_ > seen.keys.room()) {
        // Rather than copy a ring into order, it attends to all of it and hides what is out of reach.
        if (wraps_) keys_ = seen.keys.room();
    }

    /// As [batch, tokens, heads of keys, group, size].
    at::Tensor attend() const {
        // A group's heads stand in for more tokens, which spares copying the keys for each of them.
        const int64_t keyHeads = seen_.keys.numbers.size(headAxis);
        const at::Tensor grouped = queries_.reshape({queries_.size(0), keyHeads, -1, queries_.size(3)});
        const at::Tensor added = addedToScores(queries_.size(headAxis) / keyHeads);
        const int64_t firstRow = wraps_ ? 0 : firstKey_ % seen_.keys.room();
        const HeadTensor keys = seen_.keys.narrow(tokenAxis, firstRow, keys_);
        const HeadTensor values = seen_.values.narrow(tokenAxis, firstRow, keys_);
        const at::Tensor sinks =
            rules_.sinks.defined() ? rules_.sinks.view({1, keyHeads, -1, 1, 1}) : at::Tensor();
        if (!keys.scales.defined()) return byToken(attendTo(grouped, {keys, values}, added, sinks));

        const at::Tensor result = at::empty(
            {grouped.size(0), keyHeads, grouped.size(2), rules_.resultSize(grouped)}, grouped.options());
        for (int64_t head = 0; head < keyHeads; ++head) {
            const bool isByHead = added.defined() && added.size(headAxis) > 1;
            result.narrow(headAxis, head, 1)
                .copy_(attendTo(grouped.narrow(headAxis, head, 1),
                                {keys.narrow(headAxis, head, 1), values.narrow(headAxis, head, 1)},
                                isByHead ? added.narrow(headAxis, head, 1) : added,
                                sinks.defined() ? sinks.narrow(headAxis, head, 1) : sinks));
        }
        return byToken(result);
    }

private:
    at::Tensor byToken(const at::Tensor& grouped) const {
        return grouped.unflatten(tokenAxis, {-1, count_}).permute({0, 3, 1, 2, 4});
    }

    at::TensorOptions indexOptions() const { return queries_.options().dtype(at::kLong); }

    at::Tensor keyPositions() const {
        if (!wraps_) return at::arange(firstKey_, firstKey_ + keys_, indexOptions());
        return at::arange(seen_.end - keys_, seen_.end, indexOptions()).roll(seen_.end % keys_);
    }

    /// True where a key is not seen, as [batch or 1, queries or 1, keys]; undefined if all are.
    at::Tensor hiddenKeys() const {
        if (!rules_.padding.defined() && (!rules_.isCausal || (count_ == 1 && !wraps_))) return {};
        const at::Tensor keys = keyPositions();
        at::Tensor padded;
        if (rules_.padding.defined()) padded = rules_.padding.index_select(1, keys).eq(0).unsqueeze(1);
        if (!rules_.isCausal) return padded;
        const at::Tensor queries =
            at::arange(position_, position_ + count_, indexOptions()).view({1, count_, 1});
        at::Tensor hidden = keys > queries;
        if (rules_.window > 0) hidden |= keys <= queries - rules_.window;
        if (padded.defined()) {
            hidden = hidden | padded;
            // Padding sees itself: a row that sees nothing would come out as NaN.
            hidden &= keys != queries;
        }
        return hidden;
    }

    /// What to add to the scores, as [batch or 1, heads or 1, rows or 1, keys]; undefined if nothing.
    at::Tensor addedToScores(int64_t group) const {
        at::Tensor added;
        if (const at::Tensor hidden = hiddenKeys(); hidden.defined()) {
            // LibTorch would copy a mask whose rows are not aligned.
            const int64_t aligned = (keys_ + 15) / 16 * 16;
            added = at::zeros({hidden.size(0), hidden.size(1) > 1 ? group : 1, hidden.size(1), aligned},
                              queries_.options());
            added.narrow(3, 0, keys_)
                .masked_fill_(hidden.unsqueeze(1), -std::numeric_limits<double>::infinity());
            added = added.view({hidden.size(0), 1, -1, aligned}).narrow(3, 0, keys_);
        }
        if (!rules_.bias.defined()) return added;
        // Each query's biases are a window on those of all distances, and the last query's comes first. No
        // model has a bias as well as groups or a window.
        const at::Tensor bias = rules_.bias.to(queries_.scalar_type())
                                    .narrow(1, later_, keys_ + count_ - 1)
                                    .unfold(1, keys_, 1)
                                    .index_select(1, at::arange(count_ - 1, -1, -1, indexOptions()))
                                    .unsqueeze(0);
        return added.defined() ? added + bias : bias;
    }

    /// `sinks` are [1, heads of keys, group, 1, 1], or undefined.
    at::Tensor attendTo(const at::Tensor& queries, const KeysAndValues& rows, const at::Tensor& added,
                        const at::Tensor& sinks) const {
        const at::Tensor keys = rows.keys.widened(queries.scalar_type());
        const at::Tensor values =
            rows.values.widened(queries.scalar_type()).narrow(3, 0, rules_.resultSize(queries));
        const auto [scale, cap] = rules_.scoring;
        if (cap == 0 && !sinks.defined()) return attendFused({queries, keys, values, added, false, scale});
        // LibTorch's kernels can neither cap scores nor take sinks.
        at::Tensor scores = at::matmul(queries, keys.transpose(2, 3)).mul_(cap > 0 ? scale / cap : scale);
        if (cap > 0) scores.tanh_().mul_(cap);
        if (added.defined()) scores += added;
        if (!sinks.defined()) return at::matmul(scores.softmax(-1), values);

        const at::Tensor byHead = scores.unflatten(tokenAxis, {-1, count_});
        const at::Tensor largest = at::maximum(byHead.amax(-1, /*keepdim=*/true), sinks.to(scores.dtype()));
        const at::Tensor totals =
            byHead.sub_(largest).exp_().sum(-1, /*keepdim=*/true, at::kFloat) + (sinks - largest).exp_();
        return at::matmul(scores, values).div_(totals.flatten(2, 3));
    }

    const Attending& rules_;
    const KeysAndValues& seen_;
    at::Tensor queries_;
    int64_t count_;
    /// How many of the call's queries come after these, and the position of the first of these.
    int64_t later_;
    int64_t position_;
    int64_t firstKey_;
    int64_t keys_;
    bool wraps_;
};

/// Whether the queries and the keys are the same tokens, and the kernel's own causal mask is all that they
/// need.
bool isPlainPrompt(const Attending& rules, int64_t tokens, const KeysAndValues& seen) {
    return rules.isCausal && tokens > 1 && tokens == seen.end && !rules.padding.defined() &&
           !seen.keys.scales.defined() && (rules.window == 0 || tokens <= rules.window);
}

}  // namespace

at::Tensor attendWithLibTorch(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen) {
    const int64_t tokens = queries.size(1);
    const at::Tensor byHead = queries.transpose(1, 2);
    const bool holdsScores = rules.scoring.cap > 0 || rules.sinks.defined();
    const bool writesScores = holdsScores || rules.bias.defined();
    if (!writesScores && rules.valueSize == 0 && isPlainPrompt(rules, tokens, seen)) {
        // There are no more keys than queries, so they are repeated for one kernel to do all the heads.
        const auto repeated = [&](const HeadTensor& stored) {
            const at::Tensor own = stored.numbers.narrow(tokenAxis, 0, tokens);
            const int64_t group = byHead.size(headAxis) / own.size(headAxis);
            return group > 1 ? own.repeat_interleave(group, headAxis) : own;
        };
        return attendFused(
                   {byHead, repeated(seen.keys), repeated(seen.values), {}, true, rules.scoring.scale})
            .transpose(1, 2);
    }
    const int64_t atOnce = queriesInPiece(holdsScores ? writtenScoreBytes(queries.size(2)) : 0);
    const std::array shape{queries.size(0), tokens, queries.size(2), rules.resultSize(queries)};
    if (tokens <= atOnce || (!writesScores && !rules.isCausal))
        return Piece(rules, byHead, seen, 0, tokens).attend().reshape(shape);
    at::Tensor result = at::empty(shape, queries.options());
    for (int64_t first = 0; first < tokens; first += atOnce) {
        const int64_t count = std::min(atOnce, tokens - first);
        const at::Tensor piece = Piece(rules, byHead, seen, first, count).attend();
        result.narrow(1, first, count).view(piece.sizes()).copy_(piece);
    }
    return result;
}

}  // namespace layerlane
