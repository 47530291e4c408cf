#pragma once

#include "core/plan/layout.h"
#include "core/plan/workload.h"

namespace layerlane {

/// Times from typical hardware rates, not from this machine's: good for comparing plans, rough otherwise.
struct Prediction {
    double prefillSeconds = 0;
    double secondsPerToken = 0;
    int64_t diskBytesPerToken = 0;
};

Prediction predict(const Layout& layout, const RunShape& shape);

}  // namespace layerlane
