#pragma once

#include <cstdint>
#include <string>

namespace layerlane {

/// Estimates the end of a stage of work from its pace so far.
class TimeLeft {
public:
    /// "about 40 s left"; empty until it can tell. `now` is in seconds.
    std::string update(const std::string& stage, int64_t done, int64_t total, double now);

private:
    std::string stage_;
    double began_ = 0;
    int64_t doneAtFirst_ = 0;
    int64_t doneAtLast_ = 0;
};

}  // namespace layerlane
