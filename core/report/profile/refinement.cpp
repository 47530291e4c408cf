#include "core/report/profile/refinement.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

/// No run is believed that differs from the rates by more than this factor.
constexpr double furthestCorrection = 30;

/// A shorter prompt's time is mostly that of starting up, and says nothing of a long one's.
constexpr int64_t fewestPromptTokens = 128;

double correction(double measured, double predicted) {
    return measured > 0 && predicted > 0
               ? std::clamp(measured / predicted, 1 / furthestCorrection, furthestCorrection)
               : 1;
}

class Refiner {
public:
    Refiner(Machine& machine, const Layout& layout, const RunResult& result, const RunProfile& profile)
        : machine_(machine), layout_(layout), result_(result), profile_(profile) {}

    void refineComputing(Phase phase) {
        const PredictedPass predicted = predict(phase);
        std::map<Lane, std::pair<double, double>> sums;
        double layersMeasured = 0;
        double layersPredicted = 0;
        for (const ModuleId layer : layout_.outline().layers()) {
            auto& [measuredSum, predictedSum] = sums[layout_[layer].runsOn];
            measuredSum += measured(layer, phase).compute;
            predictedSum += predicted.modules[layer].compute;
            layersMeasured += measured(layer, phase).compute;
            layersPredicted += predicted.modules[layer].compute;
        }
        // What happens between the layers is shared out among them.
        const double between = correction(measured(rootModule, phase).compute, layersMeasured) /
                               correction(predicted.modules[rootModule].compute, layersPredicted);
        for (MachineLane& lane : machine_.lanes) {
            const auto sum = sums.find(lane.lane);
            if (sum == sums.end()) continue;
            (phase == Phase::Prompt ? lane.rates.promptScale : lane.rates.tokenScale) *=
                correction(sum->second.first * between, sum->second.second);
            lane.rates.source = Rates::Source::Refined;
        }
    }

    /// Finds, by bisection, the factor on a rate under which a kind of wait comes out as it was measured.
    void refineWait(Phase phase, double ModuleTimes::* wait, double Rates::* rate,
                    bool (Lane::*isConcerned)() const) {
        const ModuleTimes whole = measured(rootModule, phase);
        // A wait that was hidden says only that the rate is high enough.
        if (std::max(whole.*wait, predict(phase).modules[rootModule].*wait) < 0.05 * whole.total()) return;
        for (int round = 1; round <= 12; ++round) {
            const double step = std::pow(furthestCorrection, std::ldexp(1, -round));
            const bool isTooSlow = predict(phase).modules[rootModule].*wait > whole.*wait;
            for (MachineLane& lane : machine_.lanes) {
                if (!(lane.lane.*isConcerned)()) continue;
                lane.rates.*rate *= isTooSlow ? step : 1 / step;
                if (lane.lane.isDisk()) lane.rates.source = Rates::Source::Refined;
            }
        }
    }

private:
    PredictedPass predict(Phase phase) const { return Prediction(layout_, machine_, result_.shape())[phase]; }

    /// A profile holds means, which a few slow tokens pull away from the median that is predicted.
    ModuleTimes measured(ModuleId id, Phase phase) const {
        const double mean = profile_[rootModule].times(phase).total();
        const double median = phase == Phase::Prompt ? mean : result_.secondsPerToken.value_or(mean);
        return profile_[id].times(phase).dividedBy(correction(mean, median));
    }

    Machine& machine_;
    const Layout& layout_;
    const RunResult& result_;
    const RunProfile& profile_;
};

}  // namespace

Machine refinedBy(Machine machine, const Layout& layout, const RunResult& result, const RunProfile& profile) {
    if (result.simulated || profile.isEmpty() || !profile[rootModule].ran() || !machine.describedAs.empty())
        return machine;
    Refiner refiner(machine, layout, result, profile);
    const Phase latest = profile.latestPhase();
    if (result.shape().batch * (result.promptTokens - result.cachedTokens) >= fewestPromptTokens &&
        profile.has(Phase::Prompt))
        refiner.refineComputing(Phase::Prompt);
    // With drafts, a token's time is a share of a longer pass and of the guessing before it.
    if (latest == Phase::Prompt || result.tokensPerPass() > 1.05 || result.drafts.draftSteps > 0)
        return machine;
    refiner.refineComputing(latest);
    refiner.refineWait(latest, &ModuleTimes::transfer, &Rates::copyBytesPerSecond, &Lane::isGpu);
    refiner.refineWait(latest, &ModuleTimes::disk,
                       machine.bufferedReads ? &Rates::copyBytesPerSecond : &Rates::bytesPerSecond,
                       &Lane::isDisk);
    return machine;
}

Machine refinedByStored(Machine machine, const Outline& outline, const NamedPlan& plan,
                        const std::string& dtype) {
    const JsonView stored(plan.result, plan.name);
    try {
        if (stored["conditions"].textOr("") != conditionsOf(machine, dtype)) return machine;
        return refinedBy(machine, Layout(outline, plan.plan), RunResult::fromJson(stored),
                         RunProfile::fromJson(stored["modules"], outline));
    } catch (const InputError&) {
        return machine;  // The plan is worth using without its figures.
    }
}

std::string conditionsOf(const Machine& machine, const std::string& dtype) {
    std::string conditions = concat(dtype, machine.bufferedReads ? ", buffered reads" : ", direct reads");
    for (const MachineLane& lane : machine.lanes) {
        if (!lane.hardware.empty()) conditions += "; " + lane.hardware;
    }
    return conditions;
}

}  // namespace layerlane
