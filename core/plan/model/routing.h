#pragma once

#include <cstdint>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// How many tokens a run sent to each expert of each mixture. Empty before any run.
class Routing {
public:
    using Counts = std::vector<std::vector<int64_t>>;

    Routing() = default;
    explicit Routing(Counts counts);

    bool isEmpty() const { return counts().empty(); }
    const Counts& counts() const;
    /// Whether it was counted on a model with these mixtures.
    bool suits(const Outline& outline) const;

    /// The part of its mixture's tokens that the module is expected to get; 1 outside experts.
    double shareOf(const OutlineModule& module) const;

    bool operator==(const Routing& other) const { return counts() == other.counts(); }

    static Routing fromJson(const JsonView& view);

private:
    struct Tally {
        Counts counts;
        std::vector<double> means;
    };

    /// Shared, since each RunShape carries it.
    std::shared_ptr<const Tally> tally_;
};

}  // namespace layerlane
