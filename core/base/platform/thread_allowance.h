#pragma once

#include <algorithm>
#include <cmath>

#include "core/base/platform/system.h"

namespace layerlane {

/// Works out how many threads can each have a processor to themselves, from what other programs take. Threads
/// wait for each other after every product, so one that must share its processor holds up all the rest.
class ThreadAllowance {
public:
    /// Readings further apart than this say little of the present.
    static constexpr double longestInterval = 5;

    /// Takes a reading that was made `seconds` after the last.
    void update(const ProcessorUse& use, double seconds) {
        const double load = std::max(use.othersSeconds - last_.othersSeconds, 0.0) / seconds;
        if (last_.processors > 0 && seconds <= longestInterval)
            load_ += (load - load_) * (load > load_ ? 0.7 : 0.4);
        last_ = use;
    }

    int threadsOutOf(int most) const {
        // A processor is given up once another program takes more of it than this.
        constexpr double borne = 0.35;
        if (last_.processors == 0) return most;
        return std::clamp(static_cast<int>(std::floor(last_.processors - load_ + borne)), 1, most);
    }

private:
    ProcessorUse last_;
    /// In processors.
    double load_ = 0;
};

}  // namespace layerlane
