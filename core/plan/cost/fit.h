#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/plan/layout.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// The most that a run holds on one lane. On the disk lane there are only weights, and no budget.
struct LaneUse {
    int64_t weights = 0;
    int64_t cache = 0;
    /// Activations, logits, staging buffers and library workspaces.
    int64_t working = 0;
    /// What a run takes that no allocator sees.
    int64_t reserve = 0;
    int64_t budget = 0;

    /// What a run measures.
    int64_t peak() const { return weights + cache + working; }
    int64_t total() const { return peak() + reserve; }
};

/// Predicts memory from sizes alone. It errs on the side of too much.
class Fit {
public:
    /// A lane that the machine lacks has a budget of nothing.
    Fit(const Layout& layout, const Machine& machine, const RunShape& shape);

    /// Every lane of the machine, and any other that the layout uses.
    const std::map<Lane, LaneUse>& lanes() const { return lanes_; }
    /// Of all but the disk.
    std::map<Lane, int64_t> peaks() const;
    std::vector<Lane> overBudget() const;
    bool fits() const { return overBudget().empty(); }
    /// One sentence for each lane that is over its budget.
    std::string describeShortfall() const;

private:
    std::map<Lane, LaneUse> lanes_;
};

/// The most tokens, up to `limit`, that the layout has room for in each of the workload's sequences; 0 if
/// none.
int64_t longestContext(const Layout& layout, const Machine& machine, Workload workload, int64_t limit);

/// The keys and values that the module itself keeps in a run.
int64_t cacheBytes(const OutlineModule& module, const RunShape& shape);

}  // namespace layerlane
