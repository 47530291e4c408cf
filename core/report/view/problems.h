#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/report/view/run_review.h"
#include "core/report/view/situation.h"

namespace layerlane {

struct Problem {
    enum class Kind : uint8_t {
        MissingGpu,
        SampleTooLong,
        OverBudget,
        IdleGpu,
        SplitTie,
        DiskBound,
        SlowPrompt,
        OffPrediction,
        Unknown
    };

    /// What would mend it. Whatever it leaves out stays as it is.
    struct Fix {
        std::string label;
        std::optional<Plan> plan;
        std::map<Lane, int64_t> budgets;
        std::optional<int64_t> context;
        /// The speed that is predicted once it is applied, as Speed::describe() gives it. It may be empty.
        std::string promise;
    };

    Kind kind = Kind::OverBudget;
    std::string text;
    /// Nothing where no change to the project would help; the text then says what would.
    std::optional<Fix> fix;
    /// Others that would mend it too, at another cost.
    std::vector<Fix> alternatives;

    bool preventsRunning() const { return kind <= Kind::OverBudget; }
};

/// The room that a workload's longest sample needs, with its new tokens.
struct SampleNeed {
    /// 0 if that is not known, or is surely less than the context.
    int64_t tokens = 0;
    /// The model's.
    int64_t limit = RunShape::mostTokens;

    bool operator==(const SampleNeed&) const = default;
    bool isPastLimit() const { return tokens > limit; }
    /// `workload` with a context that has that room, which is what a plan is judged for.
    Workload met(Workload workload) const {
        workload.context = std::max(workload.context, std::min(tokens, limit));
        return workload;
    }
};

/// The worst first. Each fix has been tried on the fit and the prediction, which may take running the
/// planner. `roomiest` is the machine with its default budgets. Each of the model's `unknowns` is a problem
/// too. `review` is that of a run of this very plan, if there has been one.
std::vector<Problem> findProblems(const Situation& now, const Machine& roomiest,
                                  const std::vector<std::string>& unknowns = {},
                                  const std::optional<RunReview>& review = {}, const SampleNeed& sample = {});

}  // namespace layerlane
