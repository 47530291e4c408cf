#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/dispatch/sources/weight_source.h"
#include "core/models/fuse.h"
#include "core/plan/fused_outline.h"

namespace layerlane {

/// Fuses a model for as long as it exists, and translates what is written in the original's names: plans,
/// weights and module ids. The model must not be dispatched at either end.
class Fusion {
public:
    Fusion(Model& model, const Outline& original, std::shared_ptr<WeightSource> weights,
           const std::vector<std::string>& excluded);
    ~Fusion() { unfuse(model_); }
    Fusion(const Fusion&) = delete;
    Fusion& operator=(const Fusion&) = delete;

    const FusedOutline& outline() const { return outline_; }
    const std::shared_ptr<WeightSource>& weights() const { return weights_; }
    /// By the original's ids. A joined module stands for its first part, and the other parts are null.
    const std::vector<Module*>& modules() const { return modules_; }

private:
    Model& model_;
    std::shared_ptr<WeightSource> weights_;
    FusedOutline outline_;
    std::vector<Module*> modules_;
};

}  // namespace layerlane
