#include "core/checkpoint/sharing/byte_ranges.h"

#include <iterator>

namespace layerlane {

void ByteRanges::add(int64_t begin, int64_t end) {
    if (begin >= end) return;
    remove(begin, end);
    if (const auto after = ends_.find(end); after != ends_.end()) end = ends_.extract(after).mapped();
    const auto next = ends_.lower_bound(begin);
    if (next != ends_.begin() && std::prev(next)->second == begin) begin = std::prev(next)->first;
    ends_[begin] = end;
}

void ByteRanges::remove(int64_t begin, int64_t end) {
    if (begin >= end) return;
    auto range = ends_.upper_bound(begin);
    if (range != ends_.begin() && std::prev(range)->second > begin) --range;
    while (range != ends_.end() && range->first < end) {
        const auto [first, last] = *range;
        range = ends_.erase(range);
        if (first < begin) ends_[first] = begin;
        if (last > end) ends_[end] = last;
    }
}

int64_t ByteRanges::bytes() const {
    int64_t total = 0;
    for (const auto& [begin, end] : ends_) total += end - begin;
    return total;
}

}  // namespace layerlane
