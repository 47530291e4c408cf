#include "core/plan/prediction.h"

#include <algorithm>

#include "core/plan/fit.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

struct ComputeRates {
    double bytesPerSecond;
    double operationsPerSecond;
};

// A desktop with dual-channel memory, an NVMe drive and a mid-range card on PCIe.
constexpr ComputeRates typicalCpu{25e9, 150e9};
constexpr ComputeRates typicalGpu{400e9, 20e12};
constexpr double typicalDiskBytesPerSecond = 2e9;
constexpr double typicalUploadBytesPerSecond = 10e9;

/// Each module is limited by its arithmetic or by reading its bytes, whichever takes longer.
double passSeconds(const Layout& layout, const RunShape& shape, int64_t tokens) {
    double seconds = 0;
    for (ModuleId id = 0; id < layout.outline().size(); ++id) {
        const OutlineModule& module = layout.outline()[id];
        const Placement& placement = layout[id];
        double bytes = 0;
        double elements = 0;
        for (const OutlineTensor& tensor : module.tensors) {
            bytes += static_cast<double>(tensor.bytes);
            elements += static_cast<double>(tensor.elements());
        }
        if (placement.lane.isDisk()) seconds += bytes / typicalDiskBytesPerSecond;
        if (placement.isStreamed() && placement.runsOn.isGpu())
            seconds += bytes / typicalUploadBytesPerSecond;
        if (module.demands.gathersRows) continue;

        const bool lastPositionOnly = module.demands.makesLogits && !shape.allLogits;
        const auto rows = static_cast<double>(shape.batch * (lastPositionOnly ? 1 : tokens));
        const ComputeRates& rates = placement.runsOn.isGpu() ? typicalGpu : typicalCpu;
        seconds +=
            std::max((bytes + static_cast<double>(cacheBytes(module.demands, shape))) / rates.bytesPerSecond,
                     2 * elements * rows / rates.operationsPerSecond);
    }
    return seconds;
}

}  // namespace

Prediction predict(const Layout& layout, const RunShape& shape) {
    Prediction prediction{passSeconds(layout, shape, shape.promptTokens), passSeconds(layout, shape, 1), 0};
    for (ModuleId id = 0; id < layout.outline().size(); ++id) {
        if (!layout[id].lane.isDisk()) continue;
        for (const OutlineTensor& tensor : layout.outline()[id].tensors) {
            const StoredForm form(layout.outline()[id], tensor, layout[id]);
            prediction.diskBytesPerToken += form.isGathered ? form.diskBytes / form.rows : form.diskBytes;
        }
    }
    return prediction;
}

}  // namespace layerlane
