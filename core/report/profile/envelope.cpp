#include "core/report/profile/envelope.h"

#include <algorithm>

namespace layerlane {

void Envelope::add(Point point) {
    if (points_.size() == mostPoints) thin();
    points_.push_back(point);
}

void Envelope::thin() {
    // The latest quarter, which is what people zoom into, stays whole. The rest is cut into equal stretches
    // of time, of which the extremes make another quarter at most.
    const auto recent = points_.end() - mostPoints / 4;
    const double start = points_.front().time;
    const double stretch = (recent->time - start) / (mostPoints / 8.0);
    std::vector<Point> kept;
    kept.reserve(mostPoints);
    auto first = points_.begin();
    for (size_t index = 1; first != recent; ++index) {
        const double limit = start + stretch * static_cast<double>(index);
        const auto last =
            index == mostPoints / 8
                ? recent
                : std::find_if(first, recent, [&](const Point& point) { return point.time > limit; });
        if (first == last) continue;
        const auto [least, most] = std::ranges::minmax_element(first, last, {}, &Point::value);
        kept.push_back(*std::min(least, most));
        if (least != most) kept.push_back(*std::max(least, most));
        first = last;
    }
    kept.insert(kept.end(), recent, points_.end());
    points_ = std::move(kept);
}

}  // namespace layerlane
