#pragma once

#include <vector>

#include "core/models/parts/layer_state.h"

// Some attention pools each run of a few tokens into one entry, and attends to those or ranks them.
namespace layerlane {

struct Grouping {
    /// How many tokens make a group. Padding belongs to none.
    int64_t size = 1;
    /// Whether an entry is pooled from the group before its own as well.
    bool overlaps = false;

    /// How many tokens an entry is pooled from.
    int64_t span() const { return overlaps ? 2 * size : size; }
    /// Each token's share of something that a group has one of, rounded up.
    int64_t shareOf(int64_t amount) const { return (amount + size - 1) / size; }
    /// How many rows TokenGroups::completed() keeps from one call to the next.
    int64_t waiting() const { return span() - 1; }
};

/// How the tokens of one call fall into groups. The tensors that it gives are on the call's device.
class TokenGroups {
public:
    /// The first of the `arguments` is the hidden state. They must outlive this.
    TokenGroups(const Arguments& arguments, const Grouping& grouping);

    /// How many groups the call completes, in all of its sequences together.
    int64_t count() const { return std::ssize(numbers_); }
    /// Takes a row for each of the call's tokens, as [batch, tokens, width], and gives the rows of the groups
    /// that those complete, as [count(), span, width]. The rest wait in a state of `owner`, and what precedes
    /// a sequence is zero.
    at::Tensor completed(const Module& owner, const at::Tensor& rows) const;
    /// The number of each of those groups in its sequence.
    at::Tensor numbers() const { return onDevice(numbers_); }
    /// Adds their entries, the first count() rows of `fresh`, to the cache of `owner`. Gives all that it
    /// holds, as [batch, room, width].
    at::Tensor withEarlier(const Module& owner, const at::Tensor& fresh) const;

    /// For each of the call's tokens, as [batch, tokens, 1]: how many groups are complete once it has been
    /// read. Padding has none.
    at::Tensor seen() const { return realSoFar().floor_divide_(grouping_.size); }
    /// The most that any sequence has after the call's first `tokens`.
    int64_t mostSeenAfter(int64_t tokens) const;

    /// From the numbers of groups, [batch, tokens, chosen], to the positions of their tokens, and of those in
    /// each token's own group if that is not complete. In both, -1 stands for none.
    at::Tensor positionsIn(const at::Tensor& groups) const;

private:
    /// How many tokens that are not padding the sequence has before that token of the call.
    int64_t realBefore(int64_t sequence, int64_t token) const {
        return realBefore_[static_cast<size_t>(sequence * (tokens_ + 1) + token)];
    }
    bool isReal(int64_t sequence, int64_t token) const {
        return realBefore(sequence, token + 1) > realBefore(sequence, token);
    }
    /// For each of the call's tokens, as [batch, tokens, 1]: how many up to it are not padding; 0 if it is.
    at::Tensor realSoFar() const;
    /// Where afterLatestRows() puts the rows that a sequence had waiting, and those of the real tokens among
    /// the call's first `tokens`.
    std::vector<int64_t> realRows(int64_t sequence, int64_t tokens) const;
    at::Tensor onDevice(const std::vector<int64_t>& numbers) const;

    const Arguments& arguments_;
    Grouping grouping_;
    int64_t batch_;
    int64_t tokens_;
    /// [batch, all tokens], false for padding; undefined if there is none.
    at::Tensor isReal_;
    std::vector<int64_t> realBefore_;
    /// For each group that the call completes.
    std::vector<int64_t> sequences_;
    std::vector<int64_t> numbers_;
};

/// An indexer's ranking of groups. Each has one key, and scores the weighted sum, over the heads of a token's
/// query, of the products that are above 0.
struct GroupRanking {
    Grouping grouping;
    int64_t heads = 0;
    int64_t headSize = 0;
    /// How many groups each token keeps.
    int64_t kept = 0;

    /// Gives the numbers of each token's best groups as [batch, tokens, at most `kept`], with -1 for none.
    /// `queries` are [batch, tokens, heads, size], and `keys` come from TokenGroups::withEarlier(). `weights`
    /// are [batch, tokens, heads], or undefined if the heads count alike.
    at::Tensor best(const TokenGroups& groups, const at::Tensor& queries, const at::Tensor& weights,
                    const at::Tensor& keys) const;
    /// Adds the cache and the work of that to an indexer's demands. `itemBytes` is the size of one number.
    void addTo(ModuleDemands& demands, int64_t itemBytes) const;
};

}  // namespace layerlane
