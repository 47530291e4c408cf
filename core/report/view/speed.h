#pragma once

#include <string>

#include "core/plan/cost/prediction.h"

namespace layerlane {

/// The two figures that people judge a plan by. Every view words them through this, so that what one promises
/// is what another shows.
struct Speed {
    static Speed of(const Prediction& prediction);

    /// If not, `secondsPerToken` is the time of the model's one pass.
    bool generates = true;
    double secondsPerToken = 0;
    /// Until the first token; 0 if that is not known yet.
    double promptSeconds = 0;
    int64_t promptTokens = 0;

    /// "12.3 tokens/s", or "81.0 ms per pass".
    std::string describeRate() const;
    /// "12.3 tokens/s, 4.20 s for a 480-token prompt".
    std::string describe() const;
};

/// A time that someone waits: in minutes, if it is many.
std::string formatWait(double seconds);

}  // namespace layerlane
