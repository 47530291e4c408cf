#include "core/plan/quality/losses.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/base/strings.h"

namespace layerlane {
namespace {

/// Scales the values that share a key, so that they add up to what is wanted of them.
template <typename Key>
void scaleToSums(std::vector<double>& values, const std::vector<MatrixGroup>& matrices,
                 Key MatrixGroup::* key, const std::vector<double>& wanted) {
    std::map<Key, double> sums;
    for (size_t index = 0; index < values.size(); ++index) sums[matrices[index].*key] += values[index];
    for (size_t index = 0; index < values.size(); ++index) {
        if (values[index] > 0) values[index] *= wanted[index] / sums[matrices[index].*key];
    }
}

}  // namespace

double Losses::Group::at(Precision precision) const {
    const auto position = std::ranges::find(lossyPrecisions, precision) - lossyPrecisions.begin();
    return position < std::ssize(divergences) ? divergences.at(static_cast<size_t>(position)) : 0;
}

bool Losses::suit(const Outline& outline, const std::vector<MatrixGroup>& matrices) const {
    return !isEmpty() &&
           std::ranges::equal(groups, matrices, [&](const Group& own, const MatrixGroup& other) {
               return own.layer == outline[other.layer].path && own.kind == other.kind;
           });
}

std::vector<double> Losses::under(const Layout& layout, const std::vector<MatrixGroup>& matrices) const {
    std::vector<double> losses(groups.size());
    for (size_t index = 0; index < groups.size(); ++index) {
        const std::vector<ModuleId>& modules = matrices[index].modules;
        for (const ModuleId id : modules)
            losses[index] += groups[index].at(layout[id].precision) / static_cast<double>(modules.size());
    }
    return losses;
}

Json Losses::toJson() const {
    Json list = Json::array();
    for (const Group& group : groups) {
        Json& entry = list.emplace_back(Json{{"layer", group.layer}, {"kind", group.kind}});
        for (const Precision precision : lossyPrecisions)
            entry[std::string(nameOf(precision))] = group.at(precision);
    }
    return {{"tokens", tokens}, {"matrices", std::move(list)}};
}

Losses Losses::fromJson(const JsonView& view) {
    constexpr double greatest = 1e6;
    Losses losses{view["tokens"].integerOr(0)};
    for (const JsonView& entry : view["matrices"].elements()) {
        Group& group = losses.groups.emplace_back(Group{entry["layer"].text(), entry["kind"].text()});
        for (size_t index = 0; index < lossyPrecisions.size(); ++index) {
            const JsonView figure = entry[nameOf(lossyPrecisions.at(index))];
            if (figure.number() < 0 || figure.number() > greatest) figure.expect("a divergence of 0 or more");
            group.divergences.at(index) = figure.number();
        }
    }
    return losses;
}

std::vector<double> shareOutLoss(const std::vector<MatrixGroup>& matrices, std::vector<double> guesses,
                                 const std::vector<double>& ofLayer, const std::vector<double>& ofKind,
                                 double total) {
    constexpr int rounds = 50;
    for (int round = 0; round < rounds; ++round) {
        scaleToSums(guesses, matrices, &MatrixGroup::layer, ofLayer);
        scaleToSums(guesses, matrices, &MatrixGroup::kind, ofKind);
    }
    const double sum = std::reduce(guesses.begin(), guesses.end());
    for (double& share : guesses) share = sum > 0 ? share * total / sum : 0;
    return guesses;
}

std::string formatLoss(double divergence) {
    constexpr int mostDecimals = 8;
    if (divergence <= 0) return "0";
    const int decimals =
        std::clamp(2 - static_cast<int>(std::floor(std::log10(divergence))), 1, mostDecimals);
    std::string digits = concat(std::llround(divergence * std::pow(10, decimals)));
    const auto least = static_cast<size_t>(decimals) + 1;
    if (digits.size() < least) digits.insert(0, least - digits.size(), '0');
    return digits.insert(digits.size() - static_cast<size_t>(decimals), ".");
}

}  // namespace layerlane
