#include "core/base/strings.h"
#include "core/engine/check/seeded_model.h"
#include "core/engine/check/trial.h"
#include "core/engine/run/run_model.h"
#include "core/kernels/cuda/own_kernels.h"

namespace layerlane::check {
namespace {

std::vector<Subject> kindsOfModel() {
    return {
        {"Dense", denseConfig()},
        {.name = "Dense, padded batch",
         .config = changed(denseConfig(), {{"vocab_size", 1024}}),
         .isPadded = true},
        {"Experts", expertConfig()},
        {"Sliding window", slidingConfig()},
        {.name = "Padded prompt in chunks", .config = expertConfig(), .isPadded = true, .chunkTokens = 12},
        {.name = "Ring in 8 bits",
         .config = slidingConfig(),
         .chunkTokens = 7,
         .cache = {.precision = CachePrecision::Int8}},
        {.name = "Cache in RAM", .config = expertConfig(), .chunkTokens = 16, .cache = {.isInRam = true}},
        {.name = "Delta-net", .config = recurrentConfig(), .isPadded = true},
        {.name = "Latent attention", .config = latentConfig(), .chunkTokens = 16},
        {"Attention with sinks", sinkConfig()},
        {"Encoder and decoder", encoderDecoderConfig()},
        {"FP8 checkpoint", quantisedConfig({{"quant_method", "fp8"}})},
        {"int8 checkpoint", quantisedConfig({{"load_in_8bit", true}})},
        {"GPTQ checkpoint", quantisedConfig({{"quant_method", "gptq"}})},
        {"AWQ checkpoint", quantisedConfig({{"quant_method", "awq"}})},
        {"NVFP4 checkpoint", quantisedConfig({{"quant_algo", "NVFP4"}})},
        {.name = "Delta-net with an 8-bit cache",
         .config = recurrentConfig(),
         .cache = {.precision = CachePrecision::Int8}},
        {.name = "Stored as Q6_K",
         .config = changed(denseConfig(), {{"vocab_size", 1024}}),
         .precision = Precision::Q6_K},
        {.name = "Stored as int8", .config = expertConfig(), .precision = Precision::Int8},
        {.name = "Stored as Q4_K", .config = expertConfig(), .precision = Precision::Q4_K},
        {.name = "Packed weights",
         .config = changed(denseConfig(), {{"vocab_size", 1024}}),
         .packing = Packing::InMemory},
        {.name = "Cached experts", .config = expertConfig(), .speedups = {.draft = DraftChoice::Off}},
        {.name = "Prompt sent to a GPU", .config = expertConfig(), .promptTokens = 160, .sendsPrompts = true},
        {"Exported graph", nullptr}};
}

/// Every lane, and every way for weights to reach the device that computes.
std::vector<Placement> everyKindOfPlace(const Machine& machine) {
    const Lane last = Lane::gpu(machine.gpuCount() - 1);
    return {Placement::cpu(Lane::gpu(0)),
            Placement::gpu(0),
            Placement::disk(last),
            Placement::cpu(),
            Placement::disk(),
            Placement::on(last, {})};
}

/// Empty if each layer has its figures.
std::string faultOfFigures(const Trial::Run& run, const Layout& layout) {
    const Outline& outline = layout.outline();
    for (const ModuleId layer : outline.layers()) {
        const RunProfile::Entry& entry = run.profile[layer];
        // T5 keeps a table that only the modules which are tied to it read.
        if (!entry.ran() && outline[layer].tensors.size() == 1 && outline[layer].tensors.front().isTied)
            continue;
        const ModuleTimes times = entry.wholeRun();
        if (times.compute <= 0 || times.transfer < 0 || times.disk < 0 || entry.memory.total() <= 0)
            return concat(inQuotes(outline[layer].path), " has no time or no memory.");
    }
    const double measured = run.profile[rootModule].times(Phase::Prompt).total();
    // Spans on different devices may overlap, but not by a multiple.
    if (measured > 3 * run.result.prefillSeconds)
        return concat("Its layers add up to ", formatSeconds(measured), " of a prompt that took ",
                      formatSeconds(run.result.prefillSeconds), ".");
    return run.result.peakBytes.at(Lane::gpu(0)) > 0 ? "" : "GPU 0 held nothing.";
}

Outcome splitModelAgrees(const Check& check, const Subject& subject) {
    Trial trial(check, subject);
    trial.place(everyKindOfPlace(trial.machine()));
    const Trial::Run run = trial.run();
    if (run.result.nonFinite) return {false, "Its output holds NaN or infinity."};
    if (const std::string fault = faultOfFigures(run, trial.layout()); !fault.empty()) return {false, fault};
    const Verdict verdict = trial.verify();
    if (verdict.kind == Verdict::Kind::Different) return {false, verdict.describe(), verdict.toJson()};
    return {true,
            concat("It differs from the CPU by ", formatNumber(verdict.difference), ", where ",
                   formatNumber(verdict.tolerance), " is allowed."),
            verdict.toJson()};
}

Outcome lanesAgree(const Check& check, const Subject& subject) {
    Trial trial(check, subject);
    trial.place(std::vector{Placement::gpu(0)});
    const Trial::Run resident = trial.run();
    for (const auto& [place, source] : {std::pair(Placement::cpu(Lane::gpu(0)), "RAM"),
                                        std::pair(Placement::disk(Lane::gpu(0)), "the disk")}) {
        trial.place(std::vector{place});
        // The profiler's own waits could hide one that is missing.
        for (const bool profiles : {false, true}) {
            if (!haveSameOutputs(resident, trial.run(profiles)))
                return {false, concat("Weights that are streamed from ", source,
                                      " give other numbers than resident ones.")};
        }
    }
    return {true, "All three give the same bits."};
}

/// A card may sum in another order for several tokens than for one, so this is in float32, and not to the
/// bit.
Outcome draftsAgree(const Check& check) {
    Trial trial(check, {.config = recurrentConfig(),
                        .dtype = "float32",
                        .newTokens = 12,
                        .speedups = {.draft = DraftChoice::Self}});
    trial.place(std::vector{Placement::cpu(Lane::gpu(0))});
    DraftCosts eager;
    eager.source = DraftSource::StandIns;
    eager.passSeconds.fill(1);
    eager.agreement = 0.9;
    eager.areCorrected = false;
    const auto runWith = [&](const DraftCosts& costs) {
        trial.model().allow({}, costs);
        trial.model().place(planInForce(trial.model()));
        return trial.run().result;
    };
    const RunResult plain = runWith({});
    const RunResult drafted = runWith(eager);
    if (drafted.sequences != plain.sequences) return {false, "Drafts change the tokens."};
    return {drafted.drafts.accepted > 0, concat(drafted.drafts.accepted, " of ", drafted.drafts.guessed,
                                                " guesses were right, and the tokens are the same.")};
}

}  // namespace

void checkMainJob(const Check& check) {
    for (Subject& subject : kindsOfModel()) {
        for (const char* dtype : {"float32", "bfloat16", "float16"}) {
            subject.dtype = dtype;
            check.attempt(concat(subject.name, ", ", dtype),
                          [&] { return splitModelAgrees(check, subject); });
        }
    }
    check.attempt("Drafts", [&] { return draftsAgree(check); });
    check.attempt("Layerlane's own kernels", [&]() -> Outcome {
        if (const auto rejected = gpu::rejectedKernels(); !rejected.empty())
            return {false, join(rejected, " ")};
        return {true, check.isSimulated()
                          ? "A simulated GPU computes them on the CPU."
                          : "Each that these models used was compiled, and agreed with the CPU."};
    });
}

void checkLanesAgree(const Check& check) {
    for (const Subject& subject : kindsOfModel())
        check.attempt(subject.name, [&] { return lanesAgree(check, subject); });
}

}  // namespace layerlane::check
