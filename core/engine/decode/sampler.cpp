#include "core/engine/decode/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace layerlane {
namespace {

struct Candidate {
    double weight;
    int64_t token;
};

bool isLikelier(const Candidate& first, const Candidate& second) {
    return first.weight != second.weight ? first.weight > second.weight : first.token < second.token;
}

double totalWeight(const std::vector<Candidate>& candidates) {
    return std::transform_reduce(candidates.begin(), candidates.end(), 0.0, std::plus(),
                                 [](const Candidate& candidate) { return candidate.weight; });
}

/// Keeps the likeliest, up to and including the one that brings them to `share` of the weight.
void keepNucleus(std::vector<Candidate>& candidates, double share) {
    const double total = totalWeight(candidates);
    // All of these together weigh less than what is cut off, so they need no sorting. The likeliest weighs 1.
    const double negligible = std::min((1 - share) * total / static_cast<double>(candidates.size()), 1.0);
    std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.weight < negligible; });
    std::ranges::sort(candidates, isLikelier);
    size_t count = 1;
    for (double sum = candidates.front().weight; count < candidates.size() && sum < share * total;)
        sum += candidates[count++].weight;
    candidates.resize(count);
}

}  // namespace

int64_t Sampler::draw(std::span<const float> logits) {
    const auto likeliest = std::ranges::max_element(logits);
    std::vector<Candidate> candidates;
    candidates.reserve(logits.size());
    for (int64_t token = 0; token < std::ssize(logits); ++token) {
        const double weight = std::exp((logits[token] - *likeliest) / settings_.temperature);
        if (weight > 0) candidates.push_back({weight, token});
    }
    if (candidates.empty()) return likeliest - logits.begin();  // NaN or infinity, of which the run warns.

    if (settings_.topK > 0 && settings_.topK < std::ssize(candidates)) {
        std::ranges::partial_sort(candidates, candidates.begin() + settings_.topK, isLikelier);
        candidates.resize(static_cast<size_t>(settings_.topK));
    }
    if (settings_.topP < 1) keepNucleus(candidates, settings_.topP);
    // The likeliest weighs 1, and so always stays.
    std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.weight < settings_.minP; });

    // The standard's distributions differ between libraries.
    double left = std::ldexp(static_cast<double>(random_() >> 11), -53) * totalWeight(candidates);
    for (const Candidate& candidate : candidates) {
        left -= candidate.weight;
        if (left < 0) return candidate.token;
    }
    return candidates.back().token;
}

}  // namespace layerlane
