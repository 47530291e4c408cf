#include "core/report/view/time_left.h"

#include <cmath>

#include "core/base/strings.h"

namespace layerlane {

std::string TimeLeft::update(const std::string& stage, int64_t done, int64_t total, double now) {
    if (stage != stage_ || done < doneAtLast_) {
        stage_ = stage;
        began_ = now;
        doneAtFirst_ = done;
    }
    doneAtLast_ = done;
    if (total <= done || done == doneAtFirst_ || now - began_ < 0.5) return "";
    const double seconds =
        (now - began_) * static_cast<double>(total - done) / static_cast<double>(done - doneAtFirst_);
    if (seconds < 90) return concat("about ", std::lround(std::ceil(seconds)), " s left");
    if (seconds < 90 * 60) return concat("about ", std::lround(seconds / 60), " min left");
    return concat("about ", std::lround(seconds / 3600), " hours left");
}

}  // namespace layerlane
