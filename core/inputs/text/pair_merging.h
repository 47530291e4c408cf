#pragma once

#include <queue>

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace layerlane {

/// What two neighbouring symbols become. Merges of lower rank come first.
template <typename Symbol>
struct PairMerge {
    double rank;
    Symbol result;
};

/// Merges neighbours, the lowest rank first and then the leftmost, until `findMerge(left, right)` gives no
/// PairMerge for any pair. It takes n log n steps, since a word may be the whole prompt.
template <typename Symbol, typename FindMerge>
void mergePairs(std::vector<Symbol>& symbols, const FindMerge& findMerge) {
    // The symbols form a linked list. One that its left neighbour has absorbed has no next.
    const size_t none = symbols.size();
    std::vector<size_t> previous(none);
    std::vector<size_t> next(none);
    using Candidate = std::pair<double, size_t>;  // Rank, then the left symbol.
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto mergeAt = [&](size_t left) -> std::optional<PairMerge<Symbol>> {
        if (left == none || next[left] == none) return std::nullopt;
        return findMerge(symbols[left], symbols[next[left]]);
    };
    const auto offer = [&](size_t left) {
        if (const auto merge = mergeAt(left)) candidates.emplace(merge->rank, left);
    };
    for (size_t i = 0; i < none; ++i) {
        previous[i] = i == 0 ? none : i - 1;
        next[i] = i + 1;
        offer(i);
    }
    while (!candidates.empty()) {
        const auto [rank, left] = candidates.top();
        candidates.pop();
        const auto merge = mergeAt(left);
        if (!merge || merge->rank != rank) continue;
        symbols[left] = merge->result;
        const size_t absorbed = next[left];
        next[left] = std::exchange(next[absorbed], none);
        if (next[left] != none) previous[next[left]] = left;
        offer(previous[left]);
        offer(left);
    }
    size_t kept = 0;
    for (size_t i = 0; i != none; i = next[i]) symbols[kept++] = symbols[i];
    symbols.resize(kept);
}

}  // namespace layerlane
