#include "core/plan/host_share.h"

#include <algorithm>

namespace layerlane {
namespace {

std::shared_ptr<const OutlinePart> partOn(Host host, const Outline& whole, const std::vector<Host>& blocks) {
    std::vector<bool> isOwn(blocks.size());
    for (size_t block = 0; block < blocks.size(); ++block) isOwn[block] = blocks[block] == host;
    return whole.part(isOwn, host.isHere());
}

Layout layoutOfPart(const OutlinePart& part, const Layout& whole) {
    std::vector<Placement> placements(part.ids.size());
    std::ranges::transform(part.ids, placements.begin(), [&](ModuleId id) { return whole[id].onHost({}); });
    return Layout::of(part.outline, std::move(placements));
}

}  // namespace

std::vector<Host> hostsOfBlocks(const Layout& layout) {
    const std::vector<ModuleId>& blocks = layout.outline()[layout.outline().blockList()].children;
    std::vector<Host> hosts(blocks.size());
    std::ranges::transform(blocks, hosts.begin(), [&](ModuleId block) { return layout[block].host(); });
    return hosts;
}

std::set<Host> otherHostsOf(const Layout& layout) {
    std::set<Host> hosts;
    for (const HostStage& stage : stagesOf(layout)) hosts.insert(stage.host);
    hosts.erase(Host());
    return hosts;
}

std::vector<HostStage> stagesOf(const Layout& layout) {
    if (!layout.usesOtherHosts()) return {};
    std::vector<HostStage> stages(1);
    for (const Host host : hostsOfBlocks(layout)) {
        const size_t block = stages.back().endBlock;
        if (host != stages.back().host) stages.push_back({host, block});
        stages.back().endBlock = block + 1;
    }
    if (const HostStage last = stages.back(); !last.host.isHere())
        stages.push_back({Host(), last.endBlock, last.endBlock});
    return stages;
}

HostShare::HostShare(const Layout& whole, const std::vector<Host>& blocks, Host host)
    : host_(host), part_(partOn(host, whole.outline(), blocks)), layout_(layoutOfPart(*part_, whole)) {
    for (const std::vector<ModuleId>& experts : part_->outline.mixtures())
        mixtures_.push_back(experts.empty() ? 0 : whole.outline()[ids()[experts.front()]].mixture);
}

std::vector<HostShare> HostShare::allOf(const Layout& whole) {
    const std::vector<Host> blocks = hostsOfBlocks(whole);
    std::set<Host> hosts(blocks.begin(), blocks.end());
    hosts.emplace();
    std::vector<HostShare> shares;
    shares.reserve(hosts.size());
    for (const Host host : hosts) shares.emplace_back(whole, blocks, host);
    return shares;
}

RunShape HostShare::narrowed(RunShape shape) const {
    const Routing::Counts& all = shape.routing.counts();
    Routing::Counts own;
    for (const size_t mixture : mixtures_) {
        if (mixture < all.size()) own.push_back(all[mixture]);
    }
    shape.routing = Routing(std::move(own));
    return shape;
}

Layout seenFrom(Host host, const Layout& whole) {
    if (host.isHere() && !whole.usesOtherHosts()) return whole;
    std::vector<Placement> placements = whole.placements();
    for (Placement& placement : placements)
        placement = placement.host() == host ? placement.onHost({}) : Placement::cpu();
    return Layout::of(whole.outline(), std::move(placements));
}

OwnPlan::OwnPlan(const Plan& whole, const Layout& layout, Host host) {
    for (const auto& [path, placement] : whole.entries())
        plan.set(path, placement.host() == host ? placement.onHost({}) : Placement::cpu());
    for (const ModuleId layer : layout.outline().layers()) {
        if (layout[layer].host() != host) absent.insert(layout.outline()[layer].path);
    }
}

}  // namespace layerlane
