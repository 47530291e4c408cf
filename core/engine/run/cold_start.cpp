#include "core/engine/run/cold_start.h"

#include <ATen/ATen.h>

#include <bit>
#include <mutex>
#include <set>

#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/gpu_backend.h"
#include "core/engine/decode/decoding.h"
#include "core/plan/cost/prediction.h"

namespace layerlane {
namespace {

constexpr double longestRepeatedPromptSeconds = 3;

/// Kernels belong to the process, and are chosen by the model, its types and the rough size of the input.
bool isFirstOfItsKind(const OpenModel& model, const Layout& layout, const RunShape& shape) {
    static std::mutex mutex;
    static std::set<std::string> warmed;
    std::set<std::string> usesOfCards;
    for (ModuleId id = rootModule; id < layout.outline().size(); ++id) {
        if (layout[id].runsOn.isGpu())
            usesOfCards.insert(concat(layout[id].runsOn.key(), layout.outline()[id].className,
                                      nameOf(layout[id].precision)));
    }
    const std::lock_guard lock(mutex);
    return warmed
        .insert(concat(model.outline()[rootModule].bytes, model.summary().dtype, model.fusion() != nullptr,
                       " ", shape.batch, " ", std::bit_width(static_cast<uint64_t>(shape.promptTokens)), " ",
                       join({usesOfCards.begin(), usesOfCards.end()}, " ")))
        .second;
}

}  // namespace

void startMatrixLibrary(const Layout& layout) {
    std::set<Lane> cards;
    for (const Placement& placement : layout.placements()) {
        if (const Lane card = std::min(placement.runsOn, placement.promptOn);
            card.isGpu() && cards.insert(card).second)
            at::ones({64, 64}, deviceOf(card)).matrix_power(2).cpu();
    }
}

void warmUpCards(OpenModel& model, const Layout& layout, const RunInputs& inputs, const Progress& progress) {
    if (!layout.usesGpus() || currentGpus() != cudaGpus() || !isFirstOfItsKind(model, layout, inputs.shape()))
        return;
    progress.report("Warming up the GPU", 0, 0);
    // A machine with no lanes has typical rates, which are near enough here.
    if (inputs.keptContext > 0 ||
        Prediction(layout, Machine(), inputs.shape()).prompt.seconds() > longestRepeatedPromptSeconds) {
        startMatrixLibrary(layout);
        return;
    }
    Decoding decoding(model, inputs, {});
    for (int step = 0; step < 2 && !decoding.isFinished(); ++step) decoding.accept(decoding.step());
}

}  // namespace layerlane
