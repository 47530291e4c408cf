#pragma once

#include <cstdint>

namespace layerlane {

/// Timing every module holds a GPU up, the more so since it can then join no modules into one kernel. This
/// spaces the passes that are timed in such detail, so that they add about a hundredth to a generation.
class DetailPace {
public:
    static constexpr double allowedShare = 0.01;
    /// The bounds on the number of quick passes in a row. The upper one is for a detailed pass that something
    /// else has slowed, such as the compiling of a kernel.
    static constexpr int64_t fewestQuickPasses = 7;
    static constexpr int64_t mostQuickPasses = 511;

    /// It holds for the first pass.
    bool wantsDetail() const {
        if (quickPasses_ < fewestQuickPasses || quickPasses_ >= mostQuickPasses)
            return quickPasses_ >= mostQuickPasses;
        const double excess = detailedSeconds_ - quickSeconds_ / static_cast<double>(quickPasses_);
        return excess <= allowedShare * quickSeconds_;
    }

    /// Notes the time of a pass that did as wantsDetail() said.
    void note(double seconds) {
        if (wantsDetail()) {
            detailedSeconds_ = seconds;
            quickSeconds_ = 0;
            quickPasses_ = 0;
        } else {
            quickSeconds_ += seconds;
            ++quickPasses_;
        }
    }

private:
    /// Of the latest detailed pass, and of the quick ones since.
    double detailedSeconds_ = 0;
    double quickSeconds_ = 0;
    int64_t quickPasses_ = mostQuickPasses;
};

}  // namespace layerlane
