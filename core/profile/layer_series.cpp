#include "core/profile/layer_series.h"

#include <functional>
#include <map>

namespace layerlane {
namespace {

using Kind = LayerSeries::Kind;

class SeriesBuilder {
public:
    explicit SeriesBuilder(const Outline& outline) : outline_(outline) {}

    void add(Kind kind, Lane lane, size_t layer, double value) {
        if (value <= 0) return;
        values_.try_emplace({kind, lane}, outline_.layers().size()).first->second[layer] += value;
    }

    /// Shares a layer's figure out among the lanes of its modules, for a layer that is split.
    void addByModule(Kind kind, size_t layer, const std::function<double(ModuleId)>& inclusive,
                     const std::function<Lane(ModuleId)>& laneOf) {
        std::map<Lane, double> shares;
        const ModuleId top = outline_.layers()[layer];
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
    case Kind::Weights:
        return lane.label() + " weights";
    case Kind::Cache:
        return "KV cache";
    case Kind::Activations:
        return "Activations";
    }
    return "";
}

std::vector<LayerSeries> latencySeries(const RunProfile& profile, const Layout& layout, Phase phase) {
    const Outline& outline = layout.outline();
    SeriesBuilder builder(outline);
    for (size_t layer = 0; layer < outline.layers().size(); ++layer) {
        const RunProfile::Entry& entry = profile[outline.layers()[layer]];
        if (!entry.ran()) continue;
        builder.addByModule(
            Kind::Compute, layer,
            [&](ModuleId id) { return profile.inclusive(outline, id).times(phase).compute; },
            [&](ModuleId id) { return layout[id].runsOn; });
        builder.add(Kind::Transfer, {}, layer, entry.times(phase).transfer);
        builder.add(Kind::DiskWait, Lane::disk(), layer, entry.times(phase).disk);
    }
    return builder.take();
}

std::vector<double> predictedLatencies(const PredictedPass& pass, const Outline& outline) {
    std::vector<double> seconds;
    seconds.reserve(outline.layers().size());
    for (const ModuleId layer : outline.layers()) seconds.push_back(pass.modules[layer].total());
    return seconds;
}

std::vector<LayerSeries> memorySeries(const RunProfile& profile, const Layout& layout) {
    const Outline& outline = layout.outline();
    SeriesBuilder builder(outline);
    for (size_t layer = 0; layer < outline.layers().size(); ++layer) {
        const RunProfile::Entry& entry = profile[outline.layers()[layer]];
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

}  // namespace layerlane
