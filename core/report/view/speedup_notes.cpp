#include "core/report/view/speedup_notes.h"

#include <cmath>
#include <set>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/speedup_edits.h"
#include "core/plan/stored_form.h"
#include "core/report/view/expert_use.h"
#include "core/report/view/situation.h"

namespace layerlane {
namespace {

std::string asPercent(double share) {
    return concat(std::lround(100 * share), "%");
}

void notePacking(SpeedupNote& note, const Layout& layout, const Speedups& choices) {
    const Outline& outline = layout.outline();
    if (!canPack(outline)) return;
    int64_t plain = 0;
    int64_t packed = 0;
    layout.forEachKind(rootModule, [&](ModuleId id, int64_t copies) {
        for (const OutlineTensor& tensor : outline[id].tensors) {
            const StoredForm form(outline[id], tensor, layout[id]);
            // A shared matrix counts where it is multiplied by.
            if (!form.isPacked() || (tensor.isTied && form.isGathered)) continue;
            plain += tensor.bytes * copies;
            packed += form.bytes * copies;
        }
    });
    note.isUsed = packed > 0;
    if (note.isUsed) {
        note.chosen = concat(formatBytes(plain), " of bf16 is kept in ", formatBytes(packed),
                             ", without loss. That saves ", formatBytes(plain - packed), ".");
    } else {
        note.chosen = choices.pack == PackChoice::Off ? "Off." : "Nothing is packed in this plan.";
    }
}

std::string sourceOfGuesses(const Layout& layout, const RunShape& shape) {
    switch (draftSourceOf(layout, shape)) {
    case DraftSource::Draft:
        return "the draft and the text so far";
    case DraftSource::StandIns:
        return concat(formatBytes(standInBytes(layout)), " of 4-bit stand-ins and the text so far");
    default:
        return "the text so far";
    }
}

void noteDrafts(SpeedupNote& note, const Layout& layout, const Fit& fit, const Prediction& prediction,
                const RunResult* result) {
    const RunShape& shape = prediction.shape;
    if (!prediction.generates) return;
    note.isUsed = fit.drafts() && mayDraft(layout.outline(), shape);
    if (!note.isUsed) {
        note.chosen = !layout.outline()[rootModule].demands.checksGuesses ? "This model cannot check guesses."
                      : shape.speedups.draft == DraftChoice::Off          ? "Off."
                      : mayDraft(layout.outline(), shape)
                          ? "The budgets leave no room to check guesses."
                          : "They need a batch of 1, and chunks of 2 or more.";
        return;
    }
    note.chosen = concat("Tokens are guessed from ", sourceOfGuesses(layout, shape), ".");
    if (prediction.drafts && prediction.isKnown())
        note.chosen +=
            concat(" That is predicted to be ",
                   describeSpeedChange(prediction.token.seconds(), prediction.secondsPerToken()), ".");
    if (result == nullptr) return;
    note.earned =
        result->drafts.guessed == 0
            ? "No guess was worth checking."
            : concat(result->drafts.accepted, " of ", result->drafts.guessed, " guesses were right",
                     result->drafts.accepted > 0
                         ? concat(", so a pass gave ", formatNumber(result->tokensPerPass()), " tokens.")
                         : ".");
}

void noteExpertCache(SpeedupNote& note, const Layout& layout, const Fit& fit, const Speedups& choices,
                     const RunResult* result) {
    if (layout.outline().mixtures().empty()) return;
    std::vector<std::string> caches;
    int64_t bytesElsewhere = 0;
    for (const auto& [lane, cache] : fit.cachedExperts()) {
        if (lane.host().isHere()) {
            caches.push_back(concat(lane.label(), " keeps ", asPercent(cache.share),
                                    " of the experts that it fetches, in ", formatBytes(cache.bytes), "."));
        } else {
            bytesElsewhere += cache.bytes;
        }
    }
    if (bytesElsewhere > 0)
        caches.push_back(concat("The other computers keep ", formatBytes(bytesElsewhere), " of experts."));
    note.isUsed = !caches.empty();
    note.chosen = note.isUsed             ? join(caches, " ")
                  : choices.cachesExperts ? "No lane both fetches experts and has room for them."
                                          : "Off.";
    if (const auto hits =
            note.isUsed && result != nullptr ? shareOfHits(result->routing, layout) : std::nullopt)
        note.earned = concat(asPercent(*hits), " of the choices among those were hits.");
}

void notePromptsOnGpu(SpeedupNote& note, const Layout& layout, const Machine& machine,
                      const Prediction& prediction) {
    if (machine.gpuCount() == 0) return;
    std::set<std::string> gpus;
    int64_t bytes = 0;
    layout.forEachKind(rootModule, [&](ModuleId id, int64_t copies) {
        const Lane lane = promptLaneOf(layout.outline()[id], layout[id]);
        if (lane == layout[id].runsOn) return;
        gpus.insert(lane.label());
        bytes += storedBytes(layout.outline()[id], layout[id]) * copies;
    });
    note.isUsed = bytes > 0;
    if (!note.isUsed) {
        note.chosen = "Each module reads a prompt where it generates.";
        return;
    }
    note.chosen = concat(formatBytes(bytes), " of weights that the CPU generates with go to ",
                         join(std::vector(gpus.begin(), gpus.end()), " and "), " for a prompt.");
    if (!prediction.isKnown()) return;
    const Layout onCpu(layout.outline(), withoutPromptsOnGpus(layout.toPlan()));
    note.chosen += concat(" That is predicted to make the prompt ",
                          describeSpeedChange(Prediction(onCpu, machine, prediction.shape).prompt.seconds(),
                                              prediction.prompt.seconds()),
                          ".");
}

void noteThreads(SpeedupNote& note, const RunResult* result) {
    if (result == nullptr || result->threads == 0) return;
    note.isUsed = result->threads < result->mostThreads;
    note.earned = note.isUsed ? concat("The run took ", result->threads, " of ", result->mostThreads,
                                       ", since other programs were busy.")
                              : concat("The run took ", result->threads, ".");
}

}  // namespace

SpeedupNotes::SpeedupNotes(const Layout& layout, const Machine& machine, const Fit& fit,
                           const Prediction& prediction, const RunResult* result) {
    notePacking(packing, layout, prediction.shape.speedups);
    noteDrafts(drafts, layout, fit, prediction, result);
    noteExpertCache(expertCache, layout, fit, prediction.shape.speedups, result);
    notePromptsOnGpu(promptsOnGpu, layout, machine, prediction);
    noteThreads(threads, result);
}

std::string SpeedupNotes::describe() const {
    std::string lines;
    for (const SpeedupNote* note : {&packing, &drafts, &expertCache, &promptsOnGpu, &threads}) {
        if (note->isUsed)
            lines += concat(note->title, ": ", trimmed(concat(note->chosen, " ", note->earned)), "\n");
    }
    return lines;
}

}  // namespace layerlane
