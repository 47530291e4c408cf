#pragma once

#include <cmath>
#include <map>

#include "core/engine/hosts/hosts.h"
#include "core/engine/measure/profiler.h"
#include "core/plan/model/routing.h"

namespace layerlane {

/// Has the other computers of a run measure their blocks, and passes that on with their lanes and by this
/// computer's clock. It adds the time on the links. Without other computers it does nothing.
class HostProfiler final : private HostObserver {
public:
    /// `hosts` may be null. `own` measures this computer. It and `outline` must outlive this.
    HostProfiler(Hosts* hosts, Profiler& own, const Outline& outline, ProfileListeners listeners);

    void beginStep(int64_t round, int64_t step);
    /// In the latest step: what they read from their disks, and how long activations were on the links.
    int64_t diskBytes() const { return diskBytes_; }
    double networkSeconds() const { return networkSeconds_; }

    /// What a run has measured as a whole.
    struct Tally {
        Routing routing;
        std::map<Lane, int64_t> peakBytes;
    };
    /// Asks them for theirs, and adds it to this computer's.
    Tally addedTo(Tally own) const;

private:
    /// What to add to a host's times, as the quickest round trip so far tells.
    struct ClockOffset {
        double seconds = 0;
        double roundTrip = INFINITY;
    };

    void wish(Json& wishes) const override;
    void passedOn() override { own_.pause(); }
    void heard(const HostStage& stage, const Hosts::Reply& reply) override;

    Profiler& own_;
    const Outline& outline_;
    ProfileListeners listeners_;
    std::map<Host, ClockOffset> offsets_;
    int64_t round_ = 0;
    int64_t step_ = 0;
    int64_t diskBytes_ = 0;
    double networkSeconds_ = 0;
};

}  // namespace layerlane
