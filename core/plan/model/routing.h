#pragma once

#include <cstdint>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// How many tokens a run sent to each expert of each mixture. Empty before any run.
class Routing {
public:
    /// Tokens by mixture and then by expert, in the order of Outline::mixtures().
    using Counts = std::vector<std::vector<int64_t>>;

    Routing() = default;
    explicit Routing(Counts counts, Counts misses = {});

    bool isEmpty() const { return counts().empty(); }
    const Counts& counts() const;
    /// How many of those tokens found their expert's weights on a slower lane, and not in the cache of
    /// experts. Empty if that is not known.
    const Counts& misses() const;
    /// Whether it has a count for exactly the mixtures and experts of `outline`.
    bool suits(const Outline& outline) const;

    /// The fraction of tokens that the module is expected to get. Without counts, or for a module outside any
    /// expert, that is its CallPattern::share.
    double shareOf(const OutlineModule& module) const;

    bool operator==(const Routing& other) const { return counts() == other.counts(); }

    /// Adds "routing" to an object, and "expert_misses" if they are known. Nothing is added if it is empty.
    void addTo(Json& object) const;
    static Routing fromJson(const JsonView& object);

private:
    struct Tally {
        Counts counts;
        Counts misses;
        std::vector<double> means;
    };

    /// Shared between copies, since every RunShape holds a Routing.
    std::shared_ptr<const Tally> tally_;
};

}  // namespace layerlane
