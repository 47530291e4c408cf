#pragma once

#include <functional>
#include <string>

#include "core/engine/open_model.h"
#include "core/engine/profiler.h"
#include "core/engine/run_inputs.h"
#include "core/profile/run_result.h"

namespace layerlane {

/// Each may be empty.
struct RunListeners {
    SampleListener samples;
    /// The first sequence's prompt, then its new text as it comes; token ids if the model has no tokenizer.
    std::function<void(const std::string&)> text;
    /// Each step's logits: every position's if the inputs ask for that, else the last one's.
    std::function<void(const at::Tensor&)> logits;
};

/// Generates with a model that has been placed, and measures it.
RunResult runModel(OpenModel& model, const RunInputs& inputs, const RunListeners& listeners = {},
                   const Progress& progress = {});

/// True if it warned.
bool warnIfNotFinite(const at::Tensor& logits);

/// The plan in force. Throws Error if there is none.
const Plan& planInForce(OpenModel& model);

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
