#pragma once

#include <functional>
#include <string>

#include "core/engine/batches/run_schedule.h"
#include "core/engine/measure/profiler.h"
#include "core/engine/open/open_model.h"
#include "core/report/profile/run_result.h"

namespace layerlane {

/// Each may be empty.
struct RunListeners : ProfileListeners {
    /// Of the first prompt, and then of its first token.
    std::function<void(const std::vector<CallShapes>&)> shapes;
    std::function<void(const std::string& stage, int64_t done, int64_t total)> steps;
    /// Called before each step, where it may put another plan in force. It says whether it did.
    std::function<bool()> replan;
    /// Each batch's first prompt, then its new text as it comes; token ids if the model has no tokenizer.
    std::function<void(const std::string&)> text;
    /// How many of a prompt's tokens have been read so far, of those that must be.
    std::function<void(int64_t done, int64_t total)> promptTokens;
    /// Each new token of the first sequence, its stop token included. If it gives false, the sequence ends
    /// there, as at a stop string.
    std::function<bool(int64_t token)> token;
    /// The experts chosen so far, a few times a second.
    std::function<void(const Routing&)> routing;
    /// The next three follow each batch once, however often it is repeated. This one comes before its steps.
    std::function<void(const RunInputs&)> batch;
    /// The logits at each step: every position's if the inputs ask for that, else the last one's. No budget
    /// allows for their being kept.
    std::function<void(const at::Tensor&)> logits;
    /// In place of those, the outputs of an exported graph that does not generate.
    std::function<void(const NamedTensors&)> outputs;
};

/// Runs a model that has been placed, and measures it.
RunResult runSchedule(OpenModel& model, const RunSchedule& schedule, const RunListeners& listeners = {},
                      const Progress& progress = {});

/// True if it warned.
bool warnIfNotFinite(const at::Tensor& logits);

/// The plan in force. Throws Error if there is none.
Plan planInForce(OpenModel& model);

/// Frees a model's staged weights when it goes, however the run ends.
class SettleOnExit {
public:
    explicit SettleOnExit(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}
    ~SettleOnExit();
    SettleOnExit(const SettleOnExit&) = delete;
    SettleOnExit& operator=(const SettleOnExit&) = delete;

private:
    Dispatcher& dispatcher_;
};

}  // namespace layerlane
