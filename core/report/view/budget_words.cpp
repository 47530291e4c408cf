#include "core/report/view/budget_words.h"

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

std::string describeOtherBudgets(const Machine& machine) {
    if (machine.links.empty()) return "";
    int64_t bytes = 0;
    for (const MachineLane& lane : machine.lanes) bytes += lane.lane.host().isHere() ? 0 : lane.budget;
    return concat(", and ", formatBytes(bytes), " on ",
                  machine.links.size() == 1 ? machine.links.begin()->first.name()
                                            : concat(machine.links.size(), " other computers"));
}

}  // namespace layerlane
