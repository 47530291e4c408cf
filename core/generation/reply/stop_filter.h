#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace layerlane {

/// Passes text on until a stop string comes, and holds back whatever might be the start of one.
class StopFilter {
public:
    /// Empty strings are ignored.
    explicit StopFilter(std::vector<std::string> stops);

    /// The text that is now known to come before any stop string.
    std::string push(std::string_view text);
    /// What is held back, when no more can follow it.
    std::string flush() { return std::exchange(held_, {}); }
    bool hasStopped() const { return hasStopped_; }

private:
    std::vector<std::string> stops_;
    std::string held_;
    bool hasStopped_ = false;
};

}  // namespace layerlane
