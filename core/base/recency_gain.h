#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace layerlane {

/// Judges whether a cache gains by keeping the items that were wanted last, against keeping any fixed ones.
/// It follows what such a cache would hold, whether or not the real one does.
class RecencyGain {
public:
    /// For a cache that has room for `room` of so many `items`.
    RecencyGain(int64_t room, int64_t items) : room_(room), items_(items) {}

    /// Notes the items that one call wants, each once.
    void note(const std::vector<int>& wanted) {
        // A call that wants most of them says nothing of what the next will want.
        if (2 * std::ssize(wanted) > items_) return;
        for (const int item : wanted) {
            misses_ = fading * misses_ + chanceOfMissing(item);
            choices_ = fading * choices_ + 1;
        }
        ++call_;
        for (const int item : wanted) lastWanted_[item] = call_;
    }

    /// Whether it would miss less than that share of what a fixed set misses. It is taken to, until it is
    /// known.
    bool missesLessThan(double share) const {
        return choices_ < leastChoices ||
               misses_ / choices_ < share * (1 - static_cast<double>(room_) / static_cast<double>(items_));
    }

private:
    static constexpr double fading = 0.995;
    static constexpr double leastChoices = 16;

    double chanceOfMissing(int item) const {
        const auto last = lastWanted_.find(item);
        if (last != lastWanted_.end()) {
            const auto since = std::ranges::count_if(
                lastWanted_, [&](const auto& other) { return other.second > last->second; });
            return since < room_ ? 0 : 1;
        }
        // Until the cache is full of items that were wanted, the rest of it holds any.
        const int64_t seen = std::ssize(lastWanted_);
        return 1 - static_cast<double>(std::max<int64_t>(room_ - seen, 0)) /
                       static_cast<double>(std::max<int64_t>(items_ - seen, 1));
    }

    int64_t room_;
    int64_t items_;
    std::map<int, int64_t> lastWanted_;
    int64_t call_ = 0;
    double misses_ = 0;
    double choices_ = 0;
};

}  // namespace layerlane
