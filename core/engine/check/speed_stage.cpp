#include <algorithm>
#include <optional>

#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/gpu_backend.h"
#include "core/device/memory.h"
#include "core/engine/check/seeded_model.h"
#include "core/engine/check/trial.h"
#include "core/engine/measure/rate_probes.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/stored_summary.h"

namespace layerlane::check {
namespace {

/// A run fails the check if its time is further than these factors from what it is compared with.
constexpr double furthestFromPrediction = 2;
constexpr double dearestProfiling = 1.25;
constexpr double furthestPastLimit = 1.25;

/// Llama 3's 8B shape, with as many of its 32 layers as the card, RAM and the disk have room for.
Subject largeSubject(const Check& check) {
    if (check.isMiniature()) return {.config = denseConfig(), .newTokens = 10};
    constexpr int64_t layerBytes = 416 * mebibyte;
    // The embeddings and the head, and room to work.
    constexpr int64_t otherBytes = 2560 * mebibyte;
    createFolder(ownCacheFolder());
    const auto disk = static_cast<int64_t>(std::filesystem::space(ownCacheFolder()).available);
    const int64_t room = std::min({cudaGpus()->describe(0).budget, hostMemory().available, disk / 2});
    const int64_t layers = std::min<int64_t>((room - otherBytes) / layerBytes, 32);
    if (layers < 2) {
        throw Error(concat("This needs ", formatBytes(otherBytes + 2 * layerBytes),
                           " free on the card and in RAM, and twice that in ", utf8(ownCacheFolder()), "."));
    }
    return {.config = changed(denseConfig(), {{"vocab_size", 128256},
                                              {"hidden_size", 4096},
                                              {"intermediate_size", 14336},
                                              {"num_attention_heads", 32},
                                              {"num_key_value_heads", 8},
                                              {"num_hidden_layers", layers}}),
            .promptTokens = 512,
            .newTokens = 34};
}

Outcome measureLimits(const Check& check, Rates& rates) {
    simulateGpus(check.settings().simulatedGpus);
    rates = measureDevice(Lane::gpu(0));
    releaseCachedMemory();
    return {true,
            concat("It reads its memory at ", formatNumber(rates.bytesPerSecond / 1e9), " GB/s, is sent ",
                   formatNumber(rates.copyBytesPerSecond / 1e9), " GB/s, and multiplies 16-bit numbers at ",
                   formatNumber(rates.halfOperationsPerSecond / 1e12), " TFLOP/s."),
            rates.toJson()};
}

/// No token can take less than reading every matrix once, nor than sending those that are streamed.
double leastSecondsPerToken(const Layout& layout, const Rates& rates) {
    double read = 0;
    double sent = 0;
    for (const ModuleId layer : layout.outline().layers()) {
        const OutlineModule& module = layout.outline()[layer];
        // Of the embeddings, a token reads one row.
        if (module.path.ends_with("embed_tokens")) continue;
        const auto bytes = static_cast<double>(StoredSummaries().of(layout, layer).bytes());
        read += bytes;
        if (layout[layer].isStreamed()) sent += bytes;
    }
    return std::max(read / rates.bytesPerSecond, sent / rates.copyBytesPerSecond);
}

Outcome keepsToPrediction(const Check& check, Trial& trial, const Rates& rates) {
    Machine machine = trial.machine();
    machine.lanes.front().rates = rates;
    const Layout layout = trial.layout();
    const Prediction prediction(layout, machine, trial.schedule().usualShape());
    const RunResult plainRun = trial.run(/*profiles=*/false).result;
    const double plain = plainRun.secondsPerToken.value_or(0);
    const double profiled = trial.run().result.secondsPerToken.value_or(0);
    const double predicted = prediction.token.seconds();
    const double least = leastSecondsPerToken(layout, rates);

    const std::string fault = check.isMiniature() ? ""
                              : std::max(profiled / predicted, predicted / profiled) > furthestFromPrediction
                                  ? " The prediction is too far out."
                              : profiled > dearestProfiling * plain ? " Profiling costs too much."
                              : plain * furthestPastLimit < least ? " That cannot be, so the timing is wrong."
                                                                  : "";
    return {
        plain > 0 && profiled > 0 && fault.empty(),
        concat("A token takes ", formatSeconds(plain), ", or ", formatSeconds(profiled), " profiled; ",
               formatSeconds(predicted), " was predicted, and the card's limits allow ", formatSeconds(least),
               ".", fault, check.isMiniature() ? " In miniature, times are not judged." : ""),
        {{"layers", trial.model().config()["num_hidden_layers"].integer()},
         {"seconds_per_token", plain},
         {"profiled_seconds_per_token", profiled},
         {"predicted_seconds_per_token", predicted},
         {"least_seconds_per_token", least},
         {"prefill_seconds", plainRun.prefillSeconds},
         {"predicted_prefill_seconds", prediction.prompt.seconds()}}};
}

}  // namespace

void checkSpeed(const Check& check) {
    Rates rates;
    if (!check.attempt("The card's limits", [&] { return measureLimits(check, rates); })) return;
    std::optional<Trial> trial;
    const auto attempt = [&](const char* name, const std::vector<Placement>& places) {
        check.attempt(name, [&] {
            Trial& opened = trial ? *trial : trial.emplace(check, largeSubject(check));
            opened.place(places);
            return keepsToPrediction(check, opened, rates);
        });
    };
    attempt("The 8B shape, resident", {Placement::gpu(0)});
    attempt("The 8B shape, half streamed from RAM", {Placement::gpu(0), Placement::cpu(Lane::gpu(0))});
    attempt("The 8B shape, resident as int8", {{Lane::gpu(0), Lane::gpu(0), Precision::Int8}});
    attempt("The 8B shape, resident as Q4_K", {{Lane::gpu(0), Lane::gpu(0), Precision::Q4_K}});
}

}  // namespace layerlane::check
