#include "core/plan/cost/residence.h"

#include <array>
#include <set>

namespace layerlane {

Residence residenceOf(const Layout& layout, const Fit& fit) {
    if (!fit.fits()) return Residence::DoesNotFit;
    std::set<Lane> lanes;
    layout.forEachKind(rootModule, [&](ModuleId id, int64_t /*copies*/) {
        const OutlineModule& module = layout.outline()[id];
        if (module.needsPlace() && !module.demands.gathersRows) lanes.insert(layout[id].lane.on({}));
    });
    if (lanes.contains(Lane::disk())) return Residence::Disk;
    if (!layout.usesGpus()) return Residence::Ram;
    return lanes.contains(Lane::cpu()) ? Residence::GpusAndRam : Residence::Gpus;
}

std::string_view describeResidence(Residence residence) {
    constexpr std::array<std::string_view, 5> phrases{"on the GPU", "GPU + RAM", "in RAM", "from disk",
                                                      "does not fit"};
    return phrases.at(static_cast<size_t>(residence));
}

}  // namespace layerlane
