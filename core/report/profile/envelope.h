#pragma once

#include <cstddef>
#include <vector>

namespace layerlane {

/// A series over time in bounded memory. It thins its older points, but never a peak or a trough.
class Envelope {
public:
    struct Point {
        double time = 0;
        double value = 0;
    };

    static constexpr size_t mostPoints = 8192;

    /// In order of time.
    void add(Point point);
    const std::vector<Point>& points() const { return points_; }

private:
    void thin();

    std::vector<Point> points_;
};

}  // namespace layerlane
