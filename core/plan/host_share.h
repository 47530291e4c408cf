#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/plan/layout.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// Blocks in a row that one computer runs, as positions in the list of blocks.
struct HostStage {
    Host host;
    size_t firstBlock = 0;
    size_t endBlock = 0;

    bool operator==(const HostStage&) const = default;
};

/// The computer of each block.
std::vector<Host> hostsOfBlocks(const Layout& layout);
/// The computers that have blocks, besides this one.
std::set<Host> otherHostsOf(const Layout& layout);
/// The stages that a pass goes through; none if it stays on this computer. The first embeds the tokens and
/// the last gives the logits, so both are on this computer, even if they have no blocks.
std::vector<HostStage> stagesOf(const Layout& layout);

/// One computer's modules in a layout, as if they were a whole model on this computer. Whatever works for one
/// computer, such as the fit or the planner, is applied to each share.
class HostShare {
public:
    /// `blocks` is the computer of each block. The others keep the lanes that they have in `whole`, on
    /// whichever computer that is.
    HostShare(const Layout& whole, const std::vector<Host>& blocks, Host host);
    /// That of this computer, and then of each other that the layout uses.
    static std::vector<HostShare> allOf(const Layout& whole);

    Host host() const { return host_; }
    const Layout& layout() const { return layout_; }
    /// The id that each of its modules has in the whole.
    const std::vector<ModuleId>& ids() const { return part_->ids; }
    /// `shape` with the routing of its own mixtures alone.
    RunShape narrowed(RunShape shape) const;

private:
    Host host_;
    std::shared_ptr<const OutlinePart> part_;
    Layout layout_;
    /// The index that each of its mixtures has in the whole.
    std::vector<size_t> mixtures_;
};

/// The layout as that computer runs it: its own lanes are this one's, and the rest counts as on the CPU.
Layout seenFrom(Host host, const Layout& whole);

/// What one computer is to load of a plan.
struct OwnPlan {
    OwnPlan(const Plan& whole, const Layout& layout, Host host);

    /// With that computer's lanes as this one's. What it says of the absent modules means nothing.
    Plan plan;
    /// The paths of the layers that are on other computers.
    std::set<std::string> absent;
};

}  // namespace layerlane
