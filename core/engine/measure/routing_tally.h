#pragma once

#include <vector>

#include "core/models/parts/experts.h"
#include "core/plan/model/routing.h"

namespace layerlane {

/// Counts the choices of experts that a model makes on this computer, from its making on.
class RoutingTally {
public:
    RoutingTally() = default;
    explicit RoutingTally(Module& model) {
        for (Module* module : model.subtree()) {
            if (auto* experts = dynamic_cast<Experts*>(module))
                mixtures_.emplace_back(experts)->forgetCounts();
        }
    }

    bool isEmpty() const { return mixtures_.empty(); }

    Routing soFar() const {
        Routing::Counts counts;
        Routing::Counts misses;
        for (Experts* experts : mixtures_) {
            counts.push_back(experts->counts());
            misses.push_back(experts->misses());
        }
        return Routing(std::move(counts), std::move(misses));
    }

private:
    std::vector<Experts*> mixtures_;
};

}  // namespace layerlane
