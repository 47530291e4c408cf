#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/plan/cost/prediction.h"
#include "core/plan/quality/matrix_groups.h"
#include "core/report/profile/run_profile.h"

namespace layerlane {

/// One part of a stacked bar chart, with a value for each bar.
struct LayerSeries {
    enum class Kind : uint8_t { Compute, Transfer, DiskWait, Network, Weights, Cache, Activations, Loss };

    Kind kind = Kind::Compute;
    /// Where the computing is done, or where the weights are kept.
    Lane lane;
    std::vector<double> values;
    /// For a loss: the kind of matrix, and its place among the kinds.
    std::string matrix;
    size_t position = 0;

    std::string name() const;
};

/// The modules that have a bar: at depth 0 the layers, and at each further one the parts of those that have
/// parts.
std::vector<ModuleId> modulesAtDepth(const Outline& outline, int depth);

/// Bottom to top. Series that are all zero are left out. `layout` is the one that was measured.
std::vector<LayerSeries> latencySeries(const RunProfile& profile, const Layout& layout, Phase phase,
                                       const std::vector<ModuleId>& bars);
std::vector<LayerSeries> memorySeries(const RunProfile& profile, const Layout& layout,
                                      const std::vector<ModuleId>& bars);
std::vector<double> predictedLatencies(const PredictedPass& pass, const std::vector<ModuleId>& bars);

/// A series for each kind of matrix, over the outline's layers. `losses` has a value for each of `matrices`.
std::vector<LayerSeries> lossSeries(const Outline& outline, const std::vector<MatrixGroup>& matrices,
                                    const std::vector<double>& losses);

/// The height of each of so many bars.
std::vector<double> totalsOf(const std::vector<LayerSeries>& series, size_t bars);
/// Of every `stride` bars, the tallest: thinning that keeps spikes.
std::vector<size_t> tallestOfEach(const std::vector<double>& totals, size_t stride);

/// What a run is expected to give, activations apart, so that a plan can be plotted before it has one.
RunProfile predictedProfile(const Layout& layout, const Prediction& prediction);

}  // namespace layerlane
