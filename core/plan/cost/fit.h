#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/plan/cost/prompt_route.h"
#include "core/plan/layout.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// The most that a run is predicted to hold on one lane, in bytes. The disk lane has only `weights`.
struct LaneUse {
    int64_t weights = 0;
    /// The KV cache.
    int64_t cache = 0;
    /// Activations, logits, staging buffers and library workspaces.
    int64_t working = 0;
    /// Memory outside the tensor allocator; see MachineLane::reserve.
    int64_t reserve = 0;
    int64_t budget = 0;

    /// The allocator's peak, which is the figure that a run measures.
    int64_t peak() const { return weights + cache + working; }
    /// What must be within the budget.
    int64_t total() const { return peak() + reserve; }
};

/// Predicts how much memory a layout needs on each lane, and so whether it fits. It uses only shapes and
/// sizes, and errs on the high side.
class Fit {
public:
    /// Does all the work, and keeps no reference to its arguments. A lane that `machine` lacks has a budget
    /// of 0.
    Fit(const Layout& layout, const Machine& machine, const RunShape& shape,
        Holding holding = Holding::IfItFits);

    /// The route that the prompt is taken to go by.
    const PromptRoute& route() const { return route_; }
    /// Every lane of the machine, and any other that the layout uses.
    const std::map<Lane, LaneUse>& lanes() const { return lanes_; }
    /// LaneUse::peak() for each lane but the disk.
    std::map<Lane, int64_t> peaks() const;
    std::vector<Lane> overBudget() const;
    bool fits() const { return overBudget().empty(); }
    /// One sentence for each lane that is over its budget.
    std::string describeShortfall() const;

private:
    void count(const Layout& layout, const Machine& machine, const RunShape& shape);

    PromptRoute route_;
    std::map<Lane, LaneUse> lanes_;
};

/// The longest context, up to `limit` tokens, with which the layout fits at the workload's batch size.
/// Returns 0 if not even one token fits.
int64_t longestContext(const Layout& layout, const Machine& machine, Workload workload, int64_t limit);

/// The size of the KV cache that `module` itself, without its children, holds at the end of such a run.
int64_t cacheBytes(const OutlineModule& module, const RunShape& shape,
                   CachePrecision precision = CachePrecision::Model);
/// The lane that holds it. A cache that cannot be placed apart stays where its module runs.
Lane cacheLaneOf(const OutlineModule& module, const Placement& placement);
/// Whether some cache of the layout is kept in 8 bits.
bool hasInt8Cache(const Layout& layout);

}  // namespace layerlane
