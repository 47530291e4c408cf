#include "core/plan/cost/draft_costs.h"

#include <algorithm>
#include <cmath>

#include "core/plan/cost/predicted_pass.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// How often the likeliest token is the model's own, as measured on SmolLM2-1.7B: with a third of its layers
/// in 4 bits, and from SmolLM2-135M.
constexpr double agreementOfStandIns = 0.9;
constexpr double agreementOfDraft = 0.75;

/// The layout that a guess runs on, in which each stand-in is the module's own weight.
Layout withStandInsInPlace(const Layout& layout) {
    std::vector<Placement> placements = layout.placements();
    for (ModuleId id = 0; id < placements.size(); ++id) {
        Placement& placement = placements[id];
        if (standInBytes(layout.outline()[id], placement) == 0) continue;
        placement.lane = placement.runsOn;
        // It has the size of Q4_0, and about its speed.
        placement.precision = Precision::Q4_K;
    }
    return Layout::of(layout.outline(), std::move(placements));
}

}  // namespace

DraftSource draftSourceOf(const Layout& layout, const RunShape& shape) {
    const Outline& outline = layout.outline();
    const DraftChoice choice = shape.speedups.draft;
    if (!mayDraft(outline, shape)) return DraftSource::None;
    if (choice == DraftChoice::Auto && outline.draft()) return DraftSource::Draft;
    for (ModuleId id = 0; id < outline.size() && choice != DraftChoice::Lookup; ++id) {
        if (layout[id].hasStandIn && standInBytes(outline[id], layout[id]) > 0) return DraftSource::StandIns;
    }
    return DraftSource::Text;
}

DraftCosts::DraftCosts(const Layout& layout, const Machine& machine, const RunShape& shape, const Fit& fit)
    : source(fit.drafts() ? draftSourceOf(layout, shape) : DraftSource::None) {
    if (source == DraftSource::None) return;
    const Staging staging(layout);
    const auto stepOf = [&](int64_t tokens) {
        return StepShape{
            shape, Pass::ofCheck(shape, shape.newTokens / 2, tokens), 1, {}, fit.cachedExperts()};
    };
    // The lengths between the powers of two lie on straight lines.
    for (size_t tokens = 1; tokens < passSeconds.size(); tokens *= 2) {
        passSeconds[tokens] =
            PredictedPass::of(layout, machine, stepOf(static_cast<int64_t>(tokens)), staging).seconds();
        const size_t half = tokens / 2;
        for (size_t between = half + 1; between < tokens; ++between)
            passSeconds[between] = std::lerp(passSeconds[half], passSeconds[tokens],
                                             static_cast<double>(between - half) / static_cast<double>(half));
    }
    if (source == DraftSource::Text) return;
    StepShape guess = stepOf(1);
    guess.isOfDraft = source == DraftSource::Draft;
    guessSeconds =
        PredictedPass::of(guess.isOfDraft ? layout : withStandInsInPlace(layout), machine, guess, staging)
            .seconds();
    agreement = guess.isOfDraft ? agreementOfDraft : agreementOfStandIns;
}

std::optional<PredictedDrafts> DraftCosts::predicted() const {
    std::optional<PredictedDrafts> best;
    double tokens = 1;
    for (size_t guesses = 1; source > DraftSource::Text && guesses + 1 < passSeconds.size(); ++guesses) {
        tokens = 1 + agreement * tokens;
        const double each = (static_cast<double>(guesses) * guessSeconds + passSeconds[guesses + 1]) / tokens;
        if (each < (best ? best->secondsPerToken : passSeconds[1])) best = {source, each, tokens};
    }
    return best;
}

}  // namespace layerlane
