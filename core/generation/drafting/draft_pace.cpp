#include "core/generation/drafting/draft_pace.h"

#include <algorithm>
#include <cmath>

namespace layerlane {
namespace {

/// What is left of a measurement's weight after each later one.
constexpr double fading = 0.95;
/// How many measurements it takes to outweigh the predicted shape of the times.
constexpr double trustInPrediction = 0.1;

}  // namespace

DraftPace::DraftPace(const DraftCosts& costs) : costs_(costs), guessSeconds_(costs.guessSeconds) {
    if (const auto predicted = costs.predicted())
        noteYield(predicted->tokensPerPass, predicted->tokensPerPass * predicted->secondsPerToken);
}

std::array<double, 2> DraftPace::partsOf(size_t tokens) const {
    const double one = costs_.passSeconds[1];
    return {one, std::max(costs_.passSeconds.at(tokens) - one, 0.0)};
}

double DraftPace::passSeconds(size_t tokens) const {
    const auto [first, further] = partsOf(tokens);
    return factors_[0] * first + factors_[1] * further;
}

double DraftPace::rate() const {
    return std::max(1 / passSeconds(1), seconds_ > 0 ? tokens_ / seconds_ : 0);
}

void DraftPace::notePass(size_t tokens, double seconds) {
    if (!costs_.areCorrected) return;
    // In units of the predicted time, so that all passes count alike. One that was held up counts for less.
    const auto [first, further] = partsOf(tokens);
    const double whole = first + further;
    const double x = first / whole;
    const double y = further / whole;
    const double measured = (products_[0] > 0 ? std::min(seconds, 2 * passSeconds(tokens)) : seconds) / whole;
    products_ = {fading * products_[0] + x * x, fading * products_[1] + x * y, fading * products_[2] + y * y};
    moments_ = {fading * moments_[0] + x * measured, fading * moments_[1] + y * measured};

    // The two factors are drawn towards each other, which settles them while all passes have had one length.
    const double a = products_[0] + trustInPrediction;
    const double b = products_[1] - trustInPrediction;
    const double c = products_[2] + trustInPrediction;
    const double determinant = a * c - b * b;
    const double mean = (moments_[0] + moments_[1]) / (products_[0] + 2 * products_[1] + products_[2]);
    factors_ = {std::max((c * moments_[0] - b * moments_[1]) / determinant, mean / 4),
                std::max((a * moments_[1] - b * moments_[0]) / determinant, mean / 4)};
}

void DraftPace::noteGuess(double seconds) {
    if (costs_.areCorrected)
        guessSeconds_ = std::lerp(guessSeconds_, std::min(seconds, 2 * guessSeconds_), 0.1);
}

void DraftPace::noteYield(double tokens, double seconds) {
    tokens_ = fading * tokens_ + tokens;
    seconds_ = fading * seconds_ + seconds;
}

}  // namespace layerlane
