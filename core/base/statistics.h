#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace layerlane {

/// The median of `values`, which must not be empty.
inline double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

inline double secondsSince(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Runs `work`, and returns how long it took.
inline double secondsOf(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return secondsSince(start);
}

}  // namespace layerlane
