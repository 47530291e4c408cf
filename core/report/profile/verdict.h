#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/json_view.h"

namespace layerlane {

/// What keeping weights or the cache in fewer bits does to the choice of the next token.
struct AccuracyCost {
    int64_t tokens = 0;
    /// How many of them have the same likeliest token.
    int64_t sameTokens = 0;
    /// The mean Kullback–Leibler divergence from the reference's distribution, in nats.
    double divergence = 0;

    void add(bool sameToken, double tokenDivergence) {
        sameTokens += sameToken ? 1 : 0;
        divergence += (tokenDivergence - divergence) / static_cast<double>(++tokens);
    }
};

/// How a plan's outputs compare with a plain run on the CPU. Differences are the largest absolute one, as a
/// share of the reference's largest absolute value.
struct Verdict {
    enum class Kind : uint8_t { Identical, WithinTolerance, Different };

    Kind kind = Kind::Identical;
    double difference = 0;
    /// 0 where the plan computes as the reference does, and must match it bit for bit.
    double tolerance = 0;
    int64_t steps = 0;
    /// The first module to finish whose output differs by more than the tolerance.
    std::optional<std::string> firstModule;
    double moduleDifference = 0;
    /// Nothing unless the plan keeps weights or the cache in fewer bits.
    std::optional<AccuracyCost> cost;
    /// How many were compared, over which `steps` are counted. If one differs, it is the last.
    int64_t batches = 0;

    std::string describe() const;

    Json toJson() const;
    static Verdict fromJson(const JsonView& view);
};

}  // namespace layerlane
