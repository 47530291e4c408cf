#include <optional>

#include "core/base/strings.h"
#include "core/engine/check/card_filler.h"
#include "core/engine/check/seeded_model.h"
#include "core/engine/check/trial.h"
#include "core/plan/cost/fit.h"
#include "core/plan/planners/planner.h"

namespace layerlane::check {
namespace {

constexpr int64_t longPrompt = 4096;

Json wideDenseConfig(const Check& check) {
    if (check.isMiniature())
        return changed(denseConfig(),
                       {{"vocab_size", 1024}, {"intermediate_size", 512}, {"num_hidden_layers", 2}});
    return changed(denseConfig(),
                   {{"hidden_size", 2048}, {"num_attention_heads", 16}, {"intermediate_size", 5632}});
}

/// On a real card each expert's matrices have 3 MiB, a size that LibTorch cuts from larger segments.
Json wideExpertConfig(const Check& check) {
    if (check.isMiniature()) return changed(expertConfig(), {{"num_hidden_layers", 2}});
    return changed(expertConfig(),
                   {{"hidden_size", 2048}, {"moe_intermediate_size", 768}, {"num_experts", 16}});
}

/// `others` is what else the allocator holds.
Outcome staysWithinPrediction(Trial& trial, int64_t others = 0) {
    const int64_t predicted =
        Fit(trial.layout(), trial.machine(), trial.schedule().largestShape()).peaks().at(Lane::gpu(0));
    const int64_t reserved = trial.run().result.peakBytes.at(Lane::gpu(0)) - others;
    return {reserved <= predicted,
            concat("It took ", formatBytes(reserved), ", where at most ", formatBytes(predicted),
                   " was predicted."),
            {{"reserved_bytes", reserved}, {"predicted_bytes", predicted}}};
}

Outcome longPromptFits(const Check& check, Subject subject, const Placement& place) {
    subject.promptTokens = longPrompt;
    subject.newTokens = 2;
    Trial trial(check, subject);
    trial.place(std::vector{place});
    return staysWithinPrediction(trial);
}

/// The planner is given a card with room for only some of the model, and the default budget.
Outcome nearlyFullCardSuffices(const Check& check) {
    const int64_t free = (check.isSimulated() ? 24 : check.isMiniature() ? 160 : 768) * mebibyte;
    const Subject subject{.config = changed(check.isMiniature() ? denseConfig() : wideDenseConfig(check),
                                            {{"num_hidden_layers", 12}}),
                          .promptTokens = 256};
    std::optional<CardFiller> filler;
    if (!check.isSimulated()) filler.emplace(free);
    Trial trial(check, subject,
                check.isSimulated() ? MachineSettings{.simulatedGpus = {free}} : MachineSettings());

    Machine oneCard = trial.machine();
    std::erase_if(oneCard.lanes,
                  [](const MachineLane& lane) { return lane.lane.isGpu() && lane.lane != Lane::gpu(0); });
    const RunShape shape = trial.schedule().largestShape();
    trial.place(makePlan(trial.model().outline(), oneCard, {shape, shape}));
    if (!trial.layout().usesGpus())
        return {false, concat("With ", formatBytes(free), " free, the planner left the card unused.")};
    Outcome outcome = staysWithinPrediction(trial, filler ? filler->bytes() : 0);
    outcome.detail += concat(" The budget was ", formatBytes(oneCard.find(Lane::gpu(0))->budget), ".");
    return outcome;
}

}  // namespace

void checkMemory(const Check& check) {
    const auto attempt = [&](const Subject& subject, const Placement& place) {
        check.attempt(concat(subject.name, ", 4,096 tokens"),
                      [&] { return longPromptFits(check, subject, place); });
    };
    // A CPU that stands in for a card may be very slow in 16 bits.
    const std::string dtype = check.isMiniature() ? "float32" : "bfloat16";
    attempt({"Dense", wideDenseConfig(check), dtype}, Placement::gpu(0));
    attempt({"Dense, streamed", wideDenseConfig(check), dtype}, Placement::cpu(Lane::gpu(0)));
    attempt({"Experts", wideExpertConfig(check), dtype}, Placement::gpu(0));
    attempt({"Sliding window", slidingConfig(), dtype}, Placement::gpu(0));
    attempt({"Exported graph", nullptr, dtype}, Placement::gpu(0));
    check.attempt("A nearly full card", [&] { return nearlyFullCardSuffices(check); });
}

}  // namespace layerlane::check
