#include "core/base/platform/console.h"

#include <chrono>
#include <cstdlib>

namespace layerlane {

void ExclusiveOutput::outliveReaderBriefly(const std::stop_token& stop) const {
    constexpr std::chrono::milliseconds interval(50);
    // Time enough for work that can stop to tidy up.
    constexpr int graceIntervals = 10;
    for (int intervals = 0; !stop.stop_requested(); std::this_thread::sleep_for(interval)) {
        if (!hasReader() && ++intervals > graceIntervals) std::_Exit(EXIT_FAILURE);
    }
}

}  // namespace layerlane
