#include "core/plan/model/routing.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace layerlane {

Routing::Routing(Counts counts, Counts misses) {
    std::vector<double> means;
    means.reserve(counts.size());
    for (const std::vector<int64_t>& mixture : counts) {
        means.push_back(std::accumulate(mixture.begin(), mixture.end(), 0.0) /
                        std::max(static_cast<double>(mixture.size()), 1.0));
    }
    if (!std::ranges::equal(counts, misses, {}, std::ranges::size, std::ranges::size)) misses.clear();
    tally_ = std::make_shared<const Tally>(Tally{std::move(counts), std::move(misses), std::move(means)});
}

const Routing::Counts& Routing::counts() const {
    static const Counts none;
    return tally_ ? tally_->counts : none;
}

const Routing::Counts& Routing::misses() const {
    return tally_ ? tally_->misses : counts();
}

bool Routing::suits(const Outline& outline) const {
    return !isEmpty() &&
           std::ranges::equal(counts(), outline.mixtures(), {}, std::ranges::size, std::ranges::size);
}

double Routing::shareOf(const OutlineModule& module) const {
    if (module.expert < 0 || std::cmp_greater_equal(module.mixture, counts().size()))
        return module.calls.share;
    const std::vector<int64_t>& mixture = counts()[module.mixture];
    if (std::cmp_greater_equal(module.expert, mixture.size())) return module.calls.share;
    // An expert that a short run never chose may still be chosen by the next.
    constexpr double prior = 0.5;
    const double heat =
        (static_cast<double>(mixture[module.expert]) + prior) / (tally_->means[module.mixture] + prior);
    return std::min(module.calls.share * heat, 1.0);
}

void Routing::addTo(Json& object) const {
    if (!isEmpty()) object["routing"] = counts();
    if (!misses().empty()) object["expert_misses"] = misses();
}

Routing Routing::fromJson(const JsonView& object) {
    const auto countsIn = [](const JsonView& list) {
        Counts counts;
        for (const JsonView& mixture : list.elements()) counts.push_back(mixture.integers());
        return counts;
    };
    return Routing(countsIn(object["routing"]), countsIn(object["expert_misses"]));
}

}  // namespace layerlane
