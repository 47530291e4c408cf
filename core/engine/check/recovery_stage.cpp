#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/device/failure.h"
#include "core/engine/check/card_filler.h"
#include "core/engine/check/seeded_model.h"
#include "core/engine/check/trial.h"

namespace layerlane::check {
namespace {

Outcome recoversFromFullCard(const Check& check) {
    Trial trial(check, {.config = changed(denseConfig(), {{"num_hidden_layers", 1}}),
                        .dtype = "float32",
                        .promptTokens = 2048});
    trial.place(std::vector{Placement::gpu(0)});
    const Trial::Run before = trial.run();
    std::string message;
    try {
        const CardFiller filler(0);
        trial.run();
        return {false, "A run went through on a card that had no memory left."};
    } catch (const OutOfMemory& error) {
        if (const Failure failure = describeFailure(error); failure.isFatal) return {false, failure.message};
        message = error.what();
    }
    releaseCachedMemory();
    if (!haveSameOutputs(before, trial.run()))
        return {false, "The run after it gave other numbers than the one before."};
    return {true,
            "The run failed with a message, and the next one gave the same bits as before.",
            {{"message", message}}};
}

/// This leaves the process unable to use any card, so it comes last.
Outcome noticesDeviceAssert(const Check& check) {
    // Never destroyed, as in an engine that ends for this reason.
    static auto* const trial = new Trial(check, {});
    trial->place(std::vector{Placement::gpu(0)});
    trial->run();
    try {
        // Runs check their indices first, so this goes to the card directly.
        const at::Tensor table = at::ones({4, 64}, deviceOf(Lane::gpu(0)));
        table.index_select(0, at::full({2}, 100, table.options().dtype(at::kLong))).cpu();
    } catch (const std::exception& error) {
        const Failure failure = describeFailure(error);
        return {failure.isFatal,
                failure.isFatal ? "It was recognised as fatal, which has the engine replaced."
                                : concat("It was not recognised as fatal: ", failure.message),
                {{"message", failure.message}}};
    }
    return {false, "An index far out of range went unnoticed."};
}

}  // namespace

void checkFailures(const Check& check) {
    check.attempt("Out of memory", [&] { return recoversFromFullCard(check); });
    check.attempt("A device assert", [&] { return noticesDeviceAssert(check); });
}

void checkRestart(const Check& check) {
    check.attempt("A new engine after the assert", [&]() -> Outcome {
        Trial trial(check, {});
        trial.place(std::vector{Placement::gpu(0)});
        const Verdict verdict = trial.verify();
        if (verdict.kind == Verdict::Kind::Different) return {false, verdict.describe()};
        return {true, "It runs the same model on the same card, and agrees with the CPU."};
    });
}

}  // namespace layerlane::check
