#include "core/plan/fit.h"

#include <algorithm>
#include <set>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/staging.h"

namespace layerlane {
namespace {

/// A product that stops far beyond any machine, low enough that sums over all modules cannot overflow.
int64_t boundedProduct(int64_t a, int64_t b, int64_t c) {
    return static_cast<int64_t>(
        std::min(static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c), 1e14));
}

bool slides(const ModuleDemands& demands, const RunShape& shape) {
    return demands.cacheWindow > 0 && demands.cacheWindow < shape.context();
}

int64_t workingBytes(const ModuleDemands& demands, const RunShape& shape, bool masked) {
    // A generated token is alone, but attends to the whole context.
    const int64_t pairs = masked ? std::max(shape.promptTokens * shape.promptTokens, shape.context()) : 0;
    // A full window is rebuilt for each token, beside the old one.
    const int64_t rebuiltTokens = slides(demands, shape) ? demands.cacheWindow : 0;
    return boundedProduct(demands.workingBytesPerToken, shape.batch, shape.promptTokens) +
           boundedProduct(demands.cacheBytesPerToken, shape.batch, rebuiltTokens) +
           boundedProduct(demands.workingBytesPerTokenPair, shape.batch, pairs) +
           boundedProduct(demands.workingBytesPerOutput, shape.batch, shape.allLogits ? shape.context() : 1);
}

}  // namespace

int64_t cacheBytes(const ModuleDemands& demands, const RunShape& shape) {
    const int64_t window = demands.cacheWindow > 0 ? demands.cacheWindow : shape.context();
    return boundedProduct(demands.cacheBytesPerToken, shape.batch, std::min(window, shape.context()));
}

Fit::Fit(const Layout& layout, const Machine& machine, const RunShape& shape) {
    const Outline& outline = layout.outline();
    const bool masked =
        shape.padded || std::ranges::any_of(outline.modules(), [&](const OutlineModule& module) {
            return slides(module.demands, shape);
        });
    std::set<std::pair<Lane, std::string_view>> counted;
    std::vector<int64_t> working(outline.size());
    for (ModuleId id = 0; id < outline.size(); ++id) {
        const OutlineModule& module = outline[id];
        const Placement& placement = layout[id];
        for (const OutlineTensor& tensor : module.tensors) {
            const bool isFirstCopy = counted.emplace(placement.lane, tensor.storage).second;
            if (isFirstCopy) lanes_[placement.lane].weights += tensor.bytes;
        }
        LaneUse& use = lanes_[placement.runsOn];
        use.weights += module.scratchBytes;
        use.cache += cacheBytes(module.demands, shape);
        working[id] = working[module.parent] + workingBytes(module.demands, shape, masked);
        use.working = std::max(use.working, working[id]);
    }
    // Inputs start on the CPU and outputs end there.
    LaneUse& cpu = lanes_[Lane::cpu()];
    cpu.working = std::max(cpu.working, working[rootModule]);

    const Staging staging(layout);
    for (auto& [lane, use] : lanes_) {
        if (lane.isDisk()) continue;
        const MachineLane* described = machine.find(lane);
        use.working += staging.bytesOn(lane) + (described != nullptr ? described->reserve : 0);
    }
    for (const MachineLane& lane : machine.lanes) lanes_[lane.lane].budget = lane.budget;
}

std::vector<Lane> Fit::overBudget() const {
    std::vector<Lane> over;
    for (const auto& [lane, use] : lanes_) {
        if (!lane.isDisk() && use.total() > use.budget) over.push_back(lane);
    }
    return over;
}

std::string Fit::describeShortfall() const {
    std::vector<std::string> sentences;
    for (const Lane lane : overBudget()) {
        const LaneUse& use = lanes_.at(lane);
        sentences.push_back(concat(lane.label(), " needs ", formatBytes(use.total()), ", which is ",
                                   formatBytes(use.total() - use.budget), " over its budget of ",
                                   formatBytes(use.budget), "."));
    }
    return join(sentences, " ");
}

}  // namespace layerlane
