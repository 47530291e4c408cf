#pragma once

#include <map>
#include <set>

#include "core/engine/hosts/hosts.h"
#include "core/engine/hosts/orders.h"
#include "core/engine/measure/calibration.h"
#include "core/engine/open/open_model.h"

namespace layerlane {

/// The other computers of an engine: it starts an engine on each, learns its lanes and its link, and has it
/// load its part of a plan. Its members that wait must be called within Hosts::lead().
class Cluster {
public:
    /// `threads` is each engine's --threads, or 0.
    explicit Cluster(int threads) : threads_(threads) {}

    Hosts& hosts() { return hosts_; }
    /// `computer` with the lanes and the link of each host that has been added, as they were last known.
    Machine beside(Machine computer) const;

    /// Ends the engines of the hosts that `settings` no longer has, or wants reached in another way.
    void keepOnly(const MachineSettings& settings);
    /// Starts an engine there, unless one is running. Throws InputError for a host that the user has not
    /// entered, and HostLost.
    void add(const AddedHost& added, const MachineSettings& settings, const OpenModel& model,
             Measure measure);

    /// Has each of those computers load its part, while `loadOwn` does the same here, and any others free
    /// theirs. They must have been added. If it throws, none of them has a plan that can be relied on.
    void load(const OpenModel& model, const std::vector<Loading>& loadings,
              const std::function<void()>& loadOwn);
    /// Has all of them close the model.
    void closeModel();

private:
    struct Member {
        AddedHost added;
        /// As if it were this computer.
        Machine computer;
        LinkRates link;
        /// The blocks that its open copy is known to have.
        std::set<int64_t> blocks;
        /// Whether its lanes have been measured for the model that is open.
        bool knowsModel = false;
    };

    void connect(Member& member);
    LinkRates measureLink(Host host);
    void provide(Member& member, const OpenModel& model, const std::vector<Host>& hostsOfBlocks);
    void loadOthers(const OpenModel& model, const std::vector<Loading>& loadings,
                    const std::function<void()>& meanwhile);
    void closeModelOn(Member& member);

    int threads_;
    std::map<Host, Member> members_;
    Hosts hosts_;
};

}  // namespace layerlane
