#include "core/report/profile/layer_series.h"

#include <algorithm>
#include <functional>
#include <map>

#include "core/plan/cost/fit.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

using Kind = LayerSeries::Kind;

class SeriesBuilder {
public:
    SeriesBuilder(const Outline& outline, const std::vector<ModuleId>& bars)
        : outline_(outline), bars_(bars) {}

    void add(Kind kind, Lane lane, size_t layer, double value) {
        if (value <= 0) return;
        values_.try_emplace({kind, lane}, bars_.size()).first->second[layer] += value;
    }

    /// Shares a layer's figure out among the lanes of its modules, for a layer that is split.
    void addByModule(Kind kind, size_t layer, const std::function<double(ModuleId)>& inclusive,
                     const std::function<Lane(ModuleId)>& laneOf) {
        std::map<Lane, double> shares;
        const ModuleId top = bars_[layer];
        for (const ModuleId id : outline_.subtree(top)) {
            shares[laneOf(id)] += inclusive(id);
            if (id != top) shares[laneOf(outline_[id].parent)] -= inclusive(id);
        }
        for (const auto& [lane, share] : shares) add(kind, lane, layer, share);
    }

    std::vector<LayerSeries> take() {
        std::vector<LayerSeries> series;
        series.reserve(values_.size());
        for (auto& [key, values] : values_) series.push_back({key.first, key.second, std::move(values)});
        return series;
    }

private:
    const Outline& outline_;
    const std::vector<ModuleId>& bars_;
    std::map<std::pair<Kind, Lane>, std::vector<double>> values_;
};

}  // namespace

std::string LayerSeries::name() const {
    switch (kind) {
    case Kind::Compute:
        return "Compute on " + lane.label();
    case Kind::Transfer:
        return "Transfer";
    case Kind::DiskWait:
        return "Disk wait";
    case Kind::Network:
        return "Network";
    case Kind::Weights:
        return lane.label() + " weights";
    case Kind::Cache:
        return "KV cache";
    case Kind::Activations:
        return "Activations";
    case Kind::Loss:
        return matrix;
    }
    return "";
}

std::vector<ModuleId> modulesAtDepth(const Outline& outline, int depth) {
    if (depth == 0) return outline.layers();
    std::vector<ModuleId> parts;
    for (const ModuleId id : modulesAtDepth(outline, depth - 1)) {
        if (!outline[id].tensors.empty()) {
            parts.push_back(id);
            continue;
        }
        std::ranges::copy_if(outline[id].children, std::back_inserter(parts),
                             [&](ModuleId child) { return outline[child].holdsTensors; });
    }
    return parts;
}

std::vector<LayerSeries> latencySeries(const RunProfile& profile, const Layout& layout, Phase phase,
                                       const std::vector<ModuleId>& bars) {
    const Outline& outline = layout.outline();
    SeriesBuilder builder(outline, bars);
    for (size_t layer = 0; layer < bars.size(); ++layer) {
        const RunProfile::Entry entry = profile.inclusive(outline, bars[layer]);
        if (!entry.ran()) continue;
        builder.addByModule(
            Kind::Compute, layer,
            [&](ModuleId id) { return profile.inclusive(outline, id).times(phase).compute; },
            [&](ModuleId id) { return layout[id].runsOn; });
        builder.add(Kind::Transfer, {}, layer, entry.times(phase).transfer);
        builder.add(Kind::DiskWait, Lane::disk(), layer, entry.times(phase).disk);
        builder.add(Kind::Network, {}, layer, entry.times(phase).network);
    }
    return builder.take();
}

std::vector<double> predictedLatencies(const PredictedPass& pass, const std::vector<ModuleId>& bars) {
    std::vector<double> seconds;
    seconds.reserve(bars.size());
    for (const ModuleId layer : bars) seconds.push_back(pass.modules[layer].total());
    return seconds;
}

std::vector<LayerSeries> memorySeries(const RunProfile& profile, const Layout& layout,
                                      const std::vector<ModuleId>& bars) {
    const Outline& outline = layout.outline();
    SeriesBuilder builder(outline, bars);
    for (size_t layer = 0; layer < bars.size(); ++layer) {
        const RunProfile::Entry entry = profile.inclusive(outline, bars[layer]);
        if (!entry.ran()) continue;
        builder.addByModule(
            Kind::Weights, layer,
            [&](ModuleId id) { return static_cast<double>(profile.inclusive(outline, id).memory.weights); },
            [&](ModuleId id) { return layout[id].lane; });
        builder.add(Kind::Cache, {}, layer, static_cast<double>(entry.memory.cache));
        builder.add(Kind::Activations, {}, layer, static_cast<double>(entry.memory.activations));
    }
    return builder.take();
}

std::vector<LayerSeries> lossSeries(const Outline& outline, const std::vector<MatrixGroup>& matrices,
                                    const std::vector<double>& losses) {
    const std::vector<ModuleId>& layers = outline.layers();
    std::vector<LayerSeries> series;
    for (size_t group = 0; group < matrices.size(); ++group) {
        auto kind = std::ranges::find(series, matrices[group].kind, &LayerSeries::matrix);
        if (kind == series.end())
            kind = series.insert(kind, {LayerSeries::Kind::Loss,
                                        {},
                                        std::vector<double>(layers.size()),
                                        matrices[group].kind,
                                        series.size()});
        kind->values[std::ranges::lower_bound(layers, matrices[group].layer) - layers.begin()] +=
            losses[group];
    }
    std::erase_if(series, [](const LayerSeries& kind) { return std::ranges::max(kind.values) == 0; });
    return series;
}

std::vector<double> totalsOf(const std::vector<LayerSeries>& series, size_t bars) {
    std::vector<double> totals(bars);
    for (const LayerSeries& part : series)
        std::ranges::transform(part.values, totals, totals.begin(), std::plus());
    return totals;
}

std::vector<size_t> tallestOfEach(const std::vector<double>& totals, size_t stride) {
    std::vector<size_t> tallest;
    for (size_t bar = 0; bar < totals.size(); ++bar) {
        if (bar % stride == 0) tallest.push_back(bar);
        if (totals[bar] > totals[tallest.back()]) tallest.back() = bar;
    }
    return tallest;
}

RunProfile predictedProfile(const Layout& layout, const Prediction& prediction) {
    const Outline& outline = layout.outline();
    RunProfile profile(outline.size());
    std::vector<ModuleMemory> memory(outline.size());
    for (ModuleId id = outline.size(); id-- > 0;) {
        if (outline[id].isDormant) continue;
        memory[id].weights += storedBytes(outline[id], layout[id]);
        memory[id].cache += cacheBytes(outline[id], prediction.shape, layout[id].cache.precision);
        profile.add({id, 0, 0, prediction.prompt.modules[id], memory[id]});
        profile.add({id, 1, 0, prediction.token.modules[id], memory[id]});
        memory[outline[id].parent].weights += memory[id].weights;
        memory[outline[id].parent].cache += memory[id].cache;
    }
    return profile;
}

}  // namespace layerlane
