#include "core/plan/cost/spread_pass.h"

#include <algorithm>
#include <utility>

#include "core/base/tile_sizes.h"
#include "core/plan/host_share.h"

namespace layerlane {
namespace {

StepShape stepOn(const HostShare& share, const StepShape& whole) {
    StepShape step{share.narrowed(whole.run), whole.whole, whole.chunks, {}, {}, whole.isOfDraft};
    if (whole.holdsBlocks.contains(share.host())) step.holdsBlocks.emplace();
    for (const auto& [lane, cache] : whole.cachedExperts) {
        if (lane.host() == share.host()) step.cachedExperts[lane.on({})] = cache;
    }
    return step;
}

double bytesCrossing(const Outline& outline, const StepShape& step) {
    return static_cast<double>(bytesBetweenBlocks(outline)) * static_cast<double>(step.run.batch) *
           static_cast<double>(step.whole.tokens);
}

/// Stages through which chunks follow each other. The first chunk takes the time of all of them, and each
/// later one that of the busiest computer or link.
class Pipeline {
public:
    explicit Pipeline(int64_t chunks) : chunks_(static_cast<double>(chunks)) {}

    /// Both times are for all the chunks. `sending` is how long the link is busy in each direction.
    void add(Host host, double working, double sending, double crossing) {
        total_ += working + crossing;
        busiest_ = std::max({busiest_, working_[host] += working, sending_[host] += sending});
    }
    double overlap() const { return (total_ - busiest_) * (chunks_ - 1) / chunks_; }

private:
    double chunks_;
    double total_ = 0;
    double busiest_ = 0;
    std::map<Host, double> working_;
    std::map<Host, double> sending_;
};

double overlapOfChunks(const PredictedPass& pass, const Layout& layout, const Machine& machine,
                       const StepShape& step) {
    const Outline& outline = layout.outline();
    const std::vector<ModuleId>& blocks = outline[outline.blockList()].children;
    double overlap = 0;
    Pipeline pipeline(step.chunks);
    for (const HostStage& stage : stagesOf(layout)) {
        ModuleTimes times;
        for (size_t block = stage.firstBlock; block < stage.endBlock; ++block)
            times += pass.modules[blocks[block]];
        if (step.holdsBlocks.contains(stage.host) && stage.endBlock > stage.firstBlock) {
            // It lets no chunk go on until it has them all.
            overlap += std::exchange(pipeline, Pipeline(step.chunks)).overlap();
            continue;
        }
        const double sending = stage.host.isHere()
                                   ? 0
                                   : bytesCrossing(outline, step) / machine.linkTo(stage.host).bytesPerSecond;
        pipeline.add(stage.host, times.total() - times.network, sending, times.network);
    }
    return overlap + pipeline.overlap();
}

}  // namespace

double secondsThereAndBack(const LinkRates& link, const Outline& outline, const StepShape& step) {
    const double bytes = bytesCrossing(outline, step);
    const auto chunks = static_cast<double>(step.chunks);
    // A large message is announced, and then asked for, before it is sent.
    const double trips = bytes / chunks > static_cast<double>(messageEnvelopeBytes) ? 3 : 1;
    return 2 * (chunks * trips * link.delaySeconds + bytes / link.bytesPerSecond);
}

PredictedPass predictSpreadPass(const Layout& layout, const Machine& machine, const StepShape& step) {
    const Outline& outline = layout.outline();
    PredictedPass pass{.modules = std::vector<ModuleTimes>(outline.size())};
    double longest = -1;
    for (const HostShare& share : HostShare::allOf(layout)) {
        const PredictedPass own = PredictedPass::of(share.layout(), machine.of(share.host()),
                                                    stepOn(share, step), Staging(share.layout()));
        for (size_t id = 0; id < own.modules.size(); ++id) pass.modules[share.ids()[id]] += own.modules[id];
        pass.diskBytes += own.diskBytes;
        if (own.seconds() <= longest) continue;
        longest = own.seconds();
        pass.limit = {own.limit.kind, own.limit.lane.on(share.host())};
    }
    if (step.isOfDraft) return pass;

    std::map<Host, double> onLinks;
    for (const HostStage& stage : stagesOf(layout)) {
        if (stage.host.isHere()) continue;
        const double seconds = secondsThereAndBack(machine.linkTo(stage.host), outline, step);
        onLinks[stage.host] += seconds;
        ModuleId id = outline[outline.blockList()].children[stage.firstBlock];
        for (; id != rootModule; id = outline[id].parent) pass.modules[id].network += seconds;
        pass.modules[rootModule].network += seconds;
    }
    if (const ModuleTimes& all = pass.modules[rootModule]; all.network > all.total() / 2) {
        const auto slowest =
            std::ranges::max_element(onLinks, {}, [](const auto& link) { return link.second; });
        pass.limit = {PredictedPass::Limit::Kind::Network, Lane::cpu().on(slowest->first)};
    }
    pass.overlapSeconds = overlapOfChunks(pass, layout, machine, step);
    return pass;
}

}  // namespace layerlane
