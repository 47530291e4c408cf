#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/dispatch/weight_source.h"
#include "core/models/fuse.h"
#include "core/plan/outline.h"
#include "core/plan/plan.h"

namespace layerlane {

/// Fuses a model for as long as it exists, and translates what is written in the original's names: plans,
/// weights and module ids. The model must not be dispatched at either end.
class Fusion {
public:
    static constexpr const char* jointsMoved =
        "The plan separates projections that fusing makes one, so those were placed together, on a lane no "
        "faster than their slowest.";

    Fusion(Model& model, const Outline& original, std::shared_ptr<WeightSource> weights,
           const std::vector<std::string>& excluded);
    ~Fusion() { unfuse(model_); }
    Fusion(const Fusion&) = delete;
    Fusion& operator=(const Fusion&) = delete;

    const Outline& outline() const { return outline_; }
    const std::shared_ptr<WeightSource>& weights() const { return weights_; }
    /// By the original's ids. A joined module stands for its first part, and the other parts are null.
    const std::vector<Module*>& modules() const { return modules_; }

    /// Where `plan` separates parts that are now one, puts them all on the slowest of their lanes, or on
    /// `lane`.
    Plan keepingJointsWhole(Plan plan, std::optional<Lane> lane = {}) const;
    /// In the fused model's names.
    Plan translate(const Plan& whole) const;

private:
    Model& model_;
    std::vector<SharedInput::Joint> joints_;
    std::shared_ptr<WeightSource> weights_;
    Outline outline_;
    std::vector<Module*> modules_;
};

}  // namespace layerlane
