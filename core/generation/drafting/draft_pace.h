#pragma once

#include <array>
#include <cstdint>

#include "core/plan/cost/draft_costs.h"

namespace layerlane {

/// What guessing and checking take on this machine now: the predicted times, corrected by the latest measured
/// ones.
class DraftPace {
public:
    explicit DraftPace(const DraftCosts& costs);

    double passSeconds(size_t tokens) const;
    double guessSeconds() const { return guessSeconds_; }
    /// The tokens a second that passes have been yielding lately. Time that is spent on a guess must earn as
    /// much.
    double rate() const;

    void notePass(size_t tokens, double seconds);
    void noteGuess(double seconds);
    /// For a pass together with the guessing before it.
    void noteYield(double tokens, double seconds);

private:
    /// A pass's time is taken to be a mix of two predicted ones: that of one token, and what its other tokens
    /// add.
    std::array<double, 2> partsOf(size_t tokens) const;

    DraftCosts costs_;
    /// The factor on each part, and the fading sums from which least squares finds them.
    std::array<double, 2> factors_{1, 1};
    std::array<double, 3> products_{};
    std::array<double, 2> moments_{};
    double guessSeconds_;
    double tokens_ = 0;
    double seconds_ = 0;
};

}  // namespace layerlane
