#pragma once

#include <cstdint>
#include <string>

#include "core/plan/cost/module_times.h"
#include "core/plan/machine/host.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// A module's measured memory, in bytes.
struct ModuleMemory {
    /// The size of its weights that were loaded while it ran.
    int64_t weights = 0;
    int64_t cache = 0;
    /// The most that it allocated beyond what was held when it was called.
    int64_t activations = 0;

    int64_t total() const { return weights + cache + activations; }
};

/// What one call of one module cost, its children included.
struct CallRecord {
    ModuleId module = rootModule;
    /// 0 is the prompt; each later step feeds one generated token.
    int64_t step = 0;
    /// Seconds since the run began.
    double start = 0;
    ModuleTimes times;
    ModuleMemory memory;
    /// Which pass over a prompt it belongs to, in a run with several batches or repeats.
    int64_t round = 0;
    /// The computer that it ran on. Only the engine that leads a run knows.
    Host host;

    /// Whether it stands for a token that an earlier pass had guessed, and so for no call at all.
    bool isOfForeseenToken() const { return module == rootModule && step > 0 && times.total() == 0; }
};

/// What went into a call and what came out, as in "float32 [1, 5, 768]".
struct CallShapes {
    ModuleId module = rootModule;
    Phase phase = Phase::Prompt;
    std::string input;
    std::string output;
};

}  // namespace layerlane
