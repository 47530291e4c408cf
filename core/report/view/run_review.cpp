#include "core/report/view/run_review.h"

#include <algorithm>
#include <cmath>

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

/// A run is far from its prediction beyond this factor, if it also differs by a time that anyone would
/// notice.
constexpr double furthestNearFactor = 1.3;
constexpr double leastNoticedPerToken = 0.005;
constexpr double leastNoticedInPrompt = 0.5;

bool areFarApart(double measured, double predicted, double leastNoticed) {
    return measured > 0 && std::abs(measured - predicted) >= leastNoticed &&
           std::max(measured, predicted) > furthestNearFactor * std::min(measured, predicted);
}

/// Names the part of the time that is furthest out, in the direction of the whole.
std::string partFurthestOut(const ModuleTimes& measured, const ModuleTimes& predicted) {
    struct Part {
        const char* name;
        double ModuleTimes::* seconds;
    };
    constexpr std::array<Part, 4> parts{{{"Computing", &ModuleTimes::compute},
                                         {"Copying to and from GPUs", &ModuleTimes::transfer},
                                         {"Waiting for the disk", &ModuleTimes::disk},
                                         {"The network", &ModuleTimes::network}}};
    const double direction = measured.total() > predicted.total() ? 1 : -1;
    const Part& part = *std::ranges::max_element(parts, {}, [&](const Part& each) {
        return direction * (measured.*each.seconds - predicted.*each.seconds);
    });
    return concat(part.name, " took ", formatSeconds(measured.*part.seconds), ", against ",
                  formatSeconds(predicted.*part.seconds), ".");
}

std::string causeOf(const RunResult& result, const RunProfile& profile, const Prediction& prediction,
                    Phase phase, bool wasSlower) {
    if (wasSlower && result.swappedBytes > 0)
        return concat(formatBytes(result.swappedBytes), " of its memory was swapped out.");
    if (wasSlower && result.threads < result.mostThreads)
        return concat("Other programs left it ", result.threads, " of ", result.mostThreads, " threads.");
    if (phase == Phase::Generation) {
        const double expected = prediction.drafts ? prediction.drafts->tokensPerPass : 1;
        if (areFarApart(result.tokensPerPass(), expected, 0) &&
            wasSlower == (result.tokensPerPass() < expected))
            return concat("With drafts, a pass gave ", formatNumber(result.tokensPerPass()),
                          " tokens, against ", formatNumber(expected), ".");
        // The parts of a drafted token's time are not predicted.
        if (prediction.drafts) return "";
        if (areFarApart(static_cast<double>(result.diskBytesPerToken),
                        static_cast<double>(prediction.token.diskBytes), mebibyte) &&
            wasSlower == (result.diskBytesPerToken > prediction.token.diskBytes))
            return concat("It read ", formatBytes(result.diskBytesPerToken), " from the disk, against ",
                          formatBytes(prediction.token.diskBytes), ".");
    }
    if (prediction.basis < Rates::Source::Measured) return "This machine's rates had not been measured.";
    if (!profile.has(phase)) return "";
    return partFurthestOut(profile[rootModule].times(phase), prediction[phase].modules[rootModule]);
}

std::string deviationOf(const RunResult& result, const RunProfile& profile, const Prediction& prediction) {
    // A simulated GPU has no speed of its own.
    if (result.simulated || !prediction.isKnown()) return "";
    std::vector<std::string> sentences;
    const auto compare = [&](Phase phase, const char* subject, double measured, double predicted,
                             double least) {
        if (!areFarApart(measured, predicted, least)) return;
        sentences.push_back(concat(subject, " took ", formatSeconds(measured), ", where ",
                                   formatSeconds(predicted), " was predicted."));
        std::string cause = causeOf(result, profile, prediction, phase, measured > predicted);
        if (!cause.empty() && std::ranges::count(sentences, cause) == 0)
            sentences.push_back(std::move(cause));
    };
    compare(Phase::Generation, "A token", result.secondsPerToken.value_or(0), prediction.secondsPerToken(),
            leastNoticedPerToken);
    compare(Phase::Prompt, prediction.generates ? "The prompt" : "A pass", result.prefillSeconds,
            prediction.prompt.seconds(), leastNoticedInPrompt);
    return join(sentences, " ");
}

}  // namespace

RunReview::RunReview(const RunResult& result, const RunProfile& profile, const Prediction& prediction)
    : diskBytes(result.diskBytesPerToken), deviation(deviationOf(result, profile, prediction)) {
    const Phase phase = prediction.generates ? Phase::Generation : Phase::Prompt;
    if (profile.has(phase) && !result.simulated) times = profile[rootModule].times(phase);
    if (!prediction.generates) diskBytes = prediction.prompt.diskBytes;
}

}  // namespace layerlane
