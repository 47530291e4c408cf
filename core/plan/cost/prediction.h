#pragma once

#include <string>
#include <vector>

#include "core/plan/cost/module_times.h"
#include "core/plan/cost/prompt_route.h"
#include "core/plan/layout.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// The predicted times of one pass through the model: that of the prompt, or of one generated token.
struct PredictedPass {
    /// The pass's bottleneck: the resource that is busy for longest.
    struct Limit {
        enum class Kind : uint8_t { Bandwidth, Arithmetic, Overhead, Copying, Reading };

        Kind kind = Kind::Bandwidth;
        Lane lane;

        /// A phrase such as "the CPU's memory bandwidth" or "copying to GPU 0".
        std::string describe() const;
    };

    /// Times by ModuleId. Each includes the module's children.
    std::vector<ModuleTimes> modules;
    Limit limit;
    /// The bytes that the pass reads from the disk lane.
    int64_t diskBytes = 0;

    double seconds() const { return modules[rootModule].total(); }
};

/// Predicts how long a run takes under a layout, from the machine's rates. Nothing is run or read.
struct Prediction {
    Prediction(const Layout& layout, const Machine& machine, RunShape runShape,
               Holding holding = Holding::IfItFits);

    RunShape shape;
    /// Whether the model generates tokens, rather than answering in one pass.
    bool generates = true;
    PredictedPass prompt;
    /// One token halfway through the generation, when the disk lane is reading ahead. For a model that does
    /// not generate, this is a copy of `prompt`.
    PredictedPass token;
    /// The least reliable source among the rates that were used.
    Rates::Source basis = Rates::Source::Refined;

    /// Why the times are only good for ranking plans, and are not to be shown; empty if they hold.
    std::string whyUnknown;

    bool isKnown() const { return whyUnknown.empty(); }
    const PredictedPass& operator[](Phase phase) const { return phase == Phase::Prompt ? prompt : token; }
    /// What `token` is the time of: "token" or "pass".
    const char* unit() const { return generates ? "token" : "pass"; }
    /// The time of the whole run. The prompt's pass gives the first new token, so one pass fewer follows it.
    double totalSeconds() const;
    /// A phrase for `basis`, such as "from this machine's measured rates".
    std::string describeBasis() const;
    /// The times and their bottlenecks, as one line of text. It must be known.
    std::string describe() const;
    Json toJson() const;
};

}  // namespace layerlane
