#include "core/engine/run_model.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/base/log.h"
#include "core/base/statistics.h"
#include "core/base/strings.h"
#include "core/device/gpu_backend.h"
#include "core/device/out_of_memory.h"
#include "core/engine/decoding.h"
#include "core/engine/swap_watch.h"

namespace layerlane {
namespace {

/// Passes the first sequence on as text.
class TextRelay {
public:
    TextRelay(const Tokenizer* tokenizer, const std::vector<int64_t>& prompt, const RunListeners& listeners)
        : listener_(listeners.text), shown_(prompt.size()) {
        if (!listener_) return;
        if (tokenizer != nullptr) stream_.emplace(*tokenizer, prompt);
        listener_(tokenizer != nullptr ? tokenizer->decode(prompt) : joinIntegers(prompt, ","));
    }

    void update(const std::vector<int64_t>& sequence) {
        for (; listener_ && shown_ < sequence.size(); ++shown_) {
            const std::string text =
                stream_ ? stream_->push(sequence[shown_]) : concat(",", sequence[shown_]);
            if (!text.empty()) listener_(text);
        }
    }

private:
    std::function<void(const std::string&)> listener_;
    std::optional<TextStream> stream_;
    size_t shown_;
};

}  // namespace

bool warnIfNotFinite(const at::Tensor& logits) {
    const auto [least, most] = at::aminmax(logits);
    if (std::isfinite(least.item<double>()) && std::isfinite(most.item<double>())) return false;
    warn(
        "The logits hold NaN or infinity, so the output means nothing. Check the weights, or compute in "
        "float32 or bfloat16 rather than float16.");
    return true;
}

const Plan& planInForce(OpenModel& model) {
    const std::optional<Plan>& plan = model.dispatcher().plan();
    if (!plan) throw Error("The model has not been placed.");
    return *plan;
}

SettleOnExit::~SettleOnExit() {
    try {
        dispatcher_.settle();
    } catch (const std::exception& error) {
        warn(messageOf(error));
    }
}

RunResult runModel(OpenModel& model, const RunInputs& inputs, const RunListeners& listeners,
                   const Progress& progress) {
    const Layout layout(model.outline(), planInForce(model));
    const Tokenizer* tokenizer = model.tokenizerIfUsable();
    const c10::InferenceMode inference;
    const SettleOnExit settle(model.dispatcher());
    const Cancellation cancellation(model.module(), progress);
    Decoding decoding(model.module(), inputs, model.stopTokens());
    Profiler profiler(model.module(), layout, decoding.cache(), listeners.samples);
    TextRelay relay(tokenizer, decoding.sequences().front(), listeners);

    SwapWatch swap;

    RunResult result;
    std::vector<double> tokenSeconds;
    int64_t diskBytesBefore = model.dispatcher().diskBytesRead();
    for (int64_t step = 0; !decoding.isFinished(); ++step) {
        if (step == 1) diskBytesBefore = model.dispatcher().diskBytesRead();
        const auto start = std::chrono::steady_clock::now();
        profiler.beginStep(step);
        const at::Tensor logits = decoding.step();
        decoding.accept(logits);
        profiler.endStep();
        (step == 0 ? result.prefillSeconds : tokenSeconds.emplace_back()) =
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        swap.checkNowAndThen();

        result.nonFinite = result.nonFinite || warnIfNotFinite(logits);
        if (listeners.logits) listeners.logits(logits);
        relay.update(decoding.sequences().front());
    }

    result.sequences = decoding.sequences();
    if (tokenizer != nullptr) result.text = tokenizer->decode(result.sequences.front());
    result.promptTokens = inputs.ids.size(1);
    if (!tokenSeconds.empty()) result.secondsPerToken = median(tokenSeconds);
    result.diskBytesPerToken = (model.dispatcher().diskBytesRead() - diskBytesBefore) /
                               std::max<int64_t>(std::ssize(tokenSeconds), 1);
    result.peakBytes = profiler.peakBytes();
    result.swappedBytes = swap.check();
    result.simulated = layout.usesGpus() && currentGpus() != cudaGpus();
    return result;
}

}  // namespace layerlane
