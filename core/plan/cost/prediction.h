#pragma once

#include <string>
#include <vector>

#include "core/plan/cost/module_times.h"
#include "core/plan/layout.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// One pass through the model: the prompt's, or a generated token's.
struct PredictedPass {
    /// What keeps it from being faster.
    struct Limit {
        enum class Kind : uint8_t { Bandwidth, Arithmetic, Overhead, Copying, Reading };

        Kind kind = Kind::Bandwidth;
        Lane lane;

        /// "the CPU's memory bandwidth", "copying to GPU 0".
        std::string describe() const;
    };

    /// By module, children included.
    std::vector<ModuleTimes> modules;
    Limit limit;
    int64_t diskBytes = 0;

    double seconds() const { return modules[rootModule].total(); }
};

/// Times from a machine's rates.
struct Prediction {
    Prediction(const Layout& layout, const Machine& machine, RunShape runShape);

    RunShape shape;
    bool generates = true;
    PredictedPass prompt;
    /// Halfway through the generation, once the disk lane reads ahead. For a model that does not generate,
    /// its one pass again.
    PredictedPass token;
    /// The least trustworthy of the rates that it rests on.
    Rates::Source basis = Rates::Source::Refined;

    const PredictedPass& operator[](Phase phase) const { return phase == Phase::Prompt ? prompt : token; }
    /// What `token` is the time of: "token" or "pass".
    const char* unit() const { return generates ? "token" : "pass"; }
    /// The first new token comes with the prompt.
    double totalSeconds() const;
    /// "from this machine's measured rates".
    std::string describeBasis() const;
    /// The times and what limits them, in a line.
    std::string describe() const;
    Json toJson() const;
};

}  // namespace layerlane
