#include <algorithm>
#include <optional>

#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/gpu_backend.h"
#include "core/device/memory.h"
#include "core/engine/check/peer_times.h"
#include "core/engine/check/seeded_model.h"
#include "core/engine/check/trial.h"
#include "core/engine/measure/rate_probes.h"
#include "core/engine/run/run_model.h"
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

/// A figure that the kernels are tuned for. One that is missed does not fail the check, since the card works.
struct Target {
    std::string name;
    double value = 0;
    double bound = 0;
    bool isUpperBound = false;

    bool isMet() const { return isUpperBound ? value <= bound : value >= bound; }
};

Outcome reportOf(const Check& check, const std::vector<Target>& targets) {
    Outcome outcome{true, "", Json::array()};
    std::vector<std::string> sentences;
    for (const Target& target : targets) {
        const char* verdict = check.isMiniature() ? "not judged in miniature"
                              : target.isMet()    ? "met"
                                                  : "missed";
        sentences.push_back(concat(target.name, ": ", formatNumber(target.value), " (target ",
                                   target.isUpperBound ? "at most " : "at least ", formatNumber(target.bound),
                                   "; ", verdict, ")."));
        outcome.figures.push_back(
            {{"name", target.name}, {"value", target.value}, {"target", target.bound}, {"verdict", verdict}});
    }
    outcome.detail = join(sentences, " ");
    return outcome;
}

/// With the matrices of so many layers that no cache holds them.
Outcome measureProducts(const Check& check, const Subject& subject, const Rates& rates) {
    const JsonView config(subject.config, "The check's model");
    const int64_t hidden = config["hidden_size"].integer();
    const int64_t inner = config["intermediate_size"].integer();
    const int64_t keys =
        hidden / config["num_attention_heads"].integer() * config["num_key_value_heads"].integer();
    std::vector<std::pair<int64_t, int64_t>> shapes;
    for (int64_t layer = 0; layer < std::min<int64_t>(config["num_hidden_layers"].integer(), 8); ++layer) {
        shapes.insert(shapes.end(), {{hidden, hidden},
                                     {keys, hidden},
                                     {keys, hidden},
                                     {hidden, hidden},
                                     {inner, hidden},
                                     {inner, hidden},
                                     {hidden, inner}});
    }
    std::vector<Target> targets;
    for (const Precision precision : {Precision::Q4_K, Precision::Int8}) {
        targets.push_back(
            {concat("The share of the memory's speed that products in ", nameOf(precision), " reach"),
             productBytesPerSecond(Lane::gpu(0), precision, shapes) / rates.bytesPerSecond, 0.7});
        releaseCachedMemory();
    }
    return reportOf(check, targets);
}

/// llama.cpp's mix keeps the head, and half of the value and down projections, in 6 bits.
Plan asQ4KM(const Trial& trial) {
    const Placement finer{Lane::gpu(0), Lane::gpu(0), Precision::Q6_K};
    Plan plan{{"", {Lane::gpu(0), Lane::gpu(0), Precision::Q4_K}}, {"lm_head", finer}};
    const int64_t layers = trial.model().config()["num_hidden_layers"].integer();
    for (int64_t layer = 0; layer < layers; ++layer) {
        if (layer >= layers / 8 && layer < 7 * layers / 8 && (layer - layers / 8) % 3 != 2) continue;
        for (const char* part : {".self_attn.v_proj", ".mlp.down_proj"})
            plan.set(concat("model.layers.", layer, part), finer);
    }
    return plan;
}

/// The seconds for a token under one plan.
struct TokenTimes {
    double plain = 0;
    double profiled = 0;
    /// No token can take less than reading every matrix once, nor than sending those that are streamed.
    double reading = 0;
    double sending = 0;
};

TokenTimes limitsOf(const Layout& layout, const Rates& rates) {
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
    return {.reading = read / rates.bytesPerSecond, .sending = sent / rates.copyBytesPerSecond};
}

Outcome keepsToPrediction(const Check& check, Trial& trial, const Rates& rates, TokenTimes& times) {
    Machine machine = trial.machine();
    machine.lanes.front().rates = rates;
    const Layout layout = trial.layout();
    const Prediction prediction(layout, machine, trial.schedule().usualShape());
    const RunResult plainRun = trial.run(/*profiles=*/false).result;
    times = limitsOf(layout, rates);
    const double plain = times.plain = plainRun.secondsPerToken.value_or(0);
    const double profiled = times.profiled = trial.run().result.secondsPerToken.value_or(0);
    const double predicted = prediction.token.seconds();
    const double least = std::max(times.reading, times.sending);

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

Json layersInRam(const Layout& layout) {
    Json isInRam = {{"model.rotary_emb", false}};
    for (const ModuleId layer : layout.outline().layers())
        isInRam[layout.outline()[layer].path] = layout[layer].isStreamed();
    return isInRam;
}

}  // namespace

void checkSpeed(const Check& check) {
    Rates rates;
    if (!check.attempt("The card's limits", [&] { return measureLimits(check, rates); })) return;
    Subject subject;
    if (!check.attempt("Quantised products",
                       [&] { return measureProducts(check, subject = largeSubject(check), rates); }))
        return;
    std::optional<Trial> trial;
    bool areAllTimed = true;
    const auto timed = [&](const char* name, const std::function<void(Trial&)>& place) {
        TokenTimes times;
        check.attempt(name, [&] {
            Trial& opened = trial ? *trial : trial.emplace(check, subject);
            place(opened);
            return keepsToPrediction(check, opened, rates, times);
        });
        areAllTimed = areAllTimed && times.profiled > 0;
        return times;
    };
    Json isInRam;
    const TokenTimes resident =
        timed("The 8B shape, resident", [](Trial& own) { own.place(std::vector{Placement::gpu(0)}); });
    const TokenTimes streamed = timed("The 8B shape, half streamed from RAM", [&](Trial& own) {
        own.place(std::vector{Placement::gpu(0), Placement::cpu(Lane::gpu(0))});
        isInRam = layersInRam(own.layout());
    });
    timed("The 8B shape, resident as int8",
          [](Trial& own) { own.place(std::vector{Placement{Lane::gpu(0), Lane::gpu(0), Precision::Int8}}); });
    const TokenTimes quantised =
        timed("The 8B shape, resident as Q4_K_M", [](Trial& own) { own.place(asQ4KM(own)); });
    if (!areAllTimed) return;
    check.attempt("The targets for a token", [&] {
        return reportOf(check,
                        {{"The time with profiling, against that without", resident.profiled / resident.plain,
                          1.03, true},
                         {"Q4_K_M's speed, against bfloat16's", resident.profiled / quantised.profiled, 1},
                         {"The share of the pinned copy rate that streaming reaches",
                          streamed.sending / streamed.profiled, 0.9}});
    });
    check.attempt("Beside transformers and accelerate", [&]() -> Outcome {
        trial.reset();
        releaseCachedMemory();
        const std::optional<PeerTimes> peers = timePeers(check, subject, isInRam);
        if (!peers)
            return {true, concat("They were not run. Set ", peerPythonVariable,
                                 " to the file of a Python that has both.")};
        return reportOf(
            check,
            {{"The speed when resident, against transformers'", peers->resident / resident.profiled, 2},
             {"The speed when half streamed, against accelerate's", peers->streamed / streamed.profiled, 2}});
    });
}

}  // namespace layerlane::check
