#include "core/engine/measure/swap_watch.h"

#include <algorithm>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

/// An idle library's own pages come to less, and do no harm in swap.
constexpr int64_t harmlessSwap = 64 * mebibyte;

}  // namespace

void SwapWatch::checkNowAndThen() {
    if (std::chrono::steady_clock::now() - lastCheck_ > std::chrono::seconds(1)) check();
}

int64_t SwapWatch::check() {
    lastCheck_ = std::chrono::steady_clock::now();
    const int64_t swapped = readSwapped_();
    if (swapped > harmlessSwap && most_ <= harmlessSwap) {
        warn(concat("The system has swapped out ", formatBytes(swapped),
                    " of the engine's memory, so the CPU lane is not all in RAM and ",
                    "its times are too long. Lower the CPU's budget, or close other programs."));
    }
    return most_ = std::max(most_, swapped);
}

}  // namespace layerlane
