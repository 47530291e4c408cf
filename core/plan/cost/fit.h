#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/plan/cost/expert_shelves.h"
#include "core/plan/cost/lane_use.h"
#include "core/plan/cost/prompt_route.h"
#include "core/plan/layout.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// The program whose memory is counted.
enum class FitFor : uint8_t { Layerlane, LlamaCpp };

/// Predicts how much memory a layout needs on each lane, and so whether it fits. It uses only shapes and
/// sizes, and errs on the high side. Each computer is counted by itself.
class Fit {
public:
    /// Does all the work, and keeps no reference to its arguments. A lane that `machine` lacks has a budget
    /// of 0. A GGUF that is not built in is counted as llama.cpp runs it, since Layerlane cannot.
    Fit(const Layout& layout, const Machine& machine, const RunShape& shape,
        Holding holding = Holding::IfItFits);
    Fit(const Layout& layout, const Machine& machine, const RunShape& shape, FitFor program);

    FitFor program() const { return program_; }
    /// The route that the prompt is taken to go by, through that computer's blocks.
    const PromptRoute& route(Host host = {}) const;
    /// Whether the run may guess tokens, and has room to check them. Like holding, that is given up if the
    /// layout fits only without it, unless holding is Always.
    bool drafts() const { return drafts_; }
    /// Lanes without a cache of experts are left out.
    const std::map<Lane, ExpertCache>& cachedExperts() const { return cachedExperts_; }
    /// Every lane of the machine, and any other that the layout uses.
    const std::map<Lane, LaneUse>& lanes() const { return lanes_; }
    /// LaneUse::peak() for each lane but the disk.
    std::map<Lane, int64_t> peaks() const;
    std::vector<Lane> overBudget() const;
    bool fits() const { return overBudget().empty(); }
    /// One sentence for each lane that is over its budget.
    std::string describeShortfall() const;

private:
    void countEachHost(const Layout& layout, const Machine& machine, const RunShape& shape, Holding holding);
    void countOneHost(const Layout& layout, const Machine& machine, const RunShape& shape, Holding holding);
    void countAsLlamaCpp(const Layout& layout, const Machine& machine, const RunShape& shape);
    void count(const Layout& layout, const Machine& machine, const RunShape& shape);
    void countReserves(const Outline& outline, const Machine& machine);
    void giveSpareRoomToExperts(const Layout& layout, const Machine& machine);

    FitFor program_ = FitFor::Layerlane;
    PromptRoute route_;
    std::map<Host, PromptRoute> otherRoutes_;
    bool drafts_ = false;
    std::map<Lane, ExpertCache> cachedExperts_;
    std::map<Lane, LaneUse> lanes_;
};

/// The longest context, up to `limit` tokens, with which the layout fits at the workload's batch size.
/// Returns 0 if not even one token fits.
int64_t longestContext(const Layout& layout, const Machine& machine, Workload workload, int64_t limit,
                       FitFor program = FitFor::Layerlane);

/// The size of the KV cache that `module` itself, without its children, holds at the end of such a run.
int64_t cacheBytes(const OutlineModule& module, const RunShape& shape,
                   CachePrecision precision = CachePrecision::Model);
/// The lane that holds it. A cache that cannot be placed apart stays where its module runs.
Lane cacheLaneOf(const OutlineModule& module, const Placement& placement);
/// Whether some cache of the layout is kept in 8 bits.
bool hasInt8Cache(const Layout& layout);

}  // namespace layerlane
