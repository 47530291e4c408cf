#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/plan/prediction.h"
#include "core/profile/run_profile.h"

namespace layerlane {

/// One part of a stacked bar chart, with a value for each of the outline's layers.
struct LayerSeries {
    enum class Kind : uint8_t { Compute, Transfer, DiskWait, Weights, Cache, Activations };

    Kind kind = Kind::Compute;
    /// Where the computing is done, or where the weights are kept.
    Lane lane;
    std::vector<double> values;

    std::string name() const;
};

/// Bottom to top. Series that are all zero are left out. `layout` is the one that was measured.
std::vector<LayerSeries> latencySeries(const RunProfile& profile, const Layout& layout, Phase phase);
/// For each layer.
std::vector<double> predictedLatencies(const PredictedPass& pass, const Outline& outline);
std::vector<LayerSeries> memorySeries(const RunProfile& profile, const Layout& layout);

}  // namespace layerlane
