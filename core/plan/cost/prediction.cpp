#include "core/plan/cost/prediction.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

/// The reading of a prompt, in which some products may go to a GPU.
PredictedPass predictPrompt(const Layout& layout, const Machine& machine, const StepShape& reading,
                            const Staging& staging) {
    const std::optional<Layout> inPrompt = layout.inPrompt([&](ModuleId id) {
        return reading.holdsBlocks.contains(layout[id].host()) ||
               reading.useOf(layout.outline()[id]).rows >= fewestTokensForGpu;
    });
    return PredictedPass::of(inPrompt ? *inPrompt : layout, machine, reading, staging);
}

/// llama.cpp makes about as many launches as we do, but reads weights at its own rate.
Machine withLlamaCppRates(Machine machine) {
    for (MachineLane& card : machine.lanes) {
        if (!card.lane.isGpu()) continue;
        if (card.rates.llamaCppBytesPerSecond > 0)
            card.rates.bytesPerSecond = card.rates.llamaCppBytesPerSecond;
        // It multiplies four 8-bit numbers in one instruction.
        card.rates.operationsPerSecond *= 4;
    }
    return machine;
}

std::vector<std::string> cardsWithoutSource(const Machine& machine, const std::set<Lane>& used) {
    std::set<std::string> names;
    for (const MachineLane& card : machine.lanes) {
        if (card.lane.isGpu() && used.contains(card.lane) && card.rates.llamaCppBytesPerSecond == 0)
            names.insert(card.name);
    }
    return {names.begin(), names.end()};
}

}  // namespace

Prediction::Prediction(const Layout& layout, const Machine& machine, RunShape runShape, const Fit* fit)
    : shape(std::move(runShape)),
      generates(layout.outline().generates()),
      whyUnknown(layout.outline().gaps().times) {
    std::set<Lane> used;
    bool streams = false;
    layout.forEachKind(rootModule, [&](ModuleId id, int64_t /*copies*/) {
        used.insert({layout[id].runsOn, layout[id].lane.isDisk() ? layout[id].lane : layout[id].runsOn});
        streams = streams || layout[id].isStreamed() || layout[id].promptOn.isGpu();
    });
    for (const Lane lane : used) basis = std::min(basis, machine.ratesOf(lane).source);

    const Staging staging = used.contains(Lane::disk()) ? Staging(layout) : Staging();
    if (!generates) shape.promptTokens += std::exchange(shape.newTokens, 0);
    StepShape reading{shape, Pass::ofPrompt(shape), chunksOf(layout.outline(), shape)};
    const DraftSource source = draftSourceOf(layout, shape);
    std::optional<Fit> own;
    if (fit == nullptr && ((streams && (reading.chunks > 1 || mayCacheExperts(layout.outline(), shape))) ||
                           source > DraftSource::Text))
        fit = &own.emplace(layout, machine, shape);
    if (fit != nullptr) reading.cachedExperts = fit->cachedExperts();
    for (const Lane lane : used) {
        if (fit != nullptr && reading.chunks > 1 && !fit->route(lane.host()).legs.empty())
            reading.holdsBlocks.insert(lane.host());
    }
    prompt = predictPrompt(layout, machine, reading, staging);
    const bool isForLlamaCpp =
        (fit != nullptr && fit->program() == FitFor::LlamaCpp) || layout.outline().naming() == Naming::Gguf;
    if (isForLlamaCpp) unsourcedCards = cardsWithoutSource(machine, used);
    token = generates ? PredictedPass::of(
                            layout, isForLlamaCpp ? withLlamaCppRates(machine) : machine,
                            {shape, Pass::ofToken(shape, shape.newTokens / 2), 1, {}, reading.cachedExperts},
                            staging)
                      : prompt;
    if (source > DraftSource::Text && fit->drafts())
        drafts = DraftCosts(layout, machine, shape, *fit).predicted();
}

double Prediction::totalSeconds() const {
    return prompt.seconds() +
           static_cast<double>(std::max<int64_t>(shape.newTokens - 1, 0)) * secondsPerToken();
}

std::string Prediction::describeBasis() const {
    constexpr std::array phrases{"from typical rates", "from datasheet figures", "from the figures described",
                                 "from this machine's measured rates", "from rates refined by the last run"};
    return phrases.at(static_cast<size_t>(basis));
}

std::string Prediction::describeUnsourced() const {
    if (unsourcedCards.empty()) return "";
    return concat("There is no published figure for llama.cpp on ", join(unsourcedCards, " or "),
                  ", so it is taken to use the memory's full speed. On a server's card it may reach only "
                  "half of that.");
}

std::string Prediction::describe() const {
    if (!generates)
        return concat(formatSeconds(prompt.seconds()), " per pass, limited by ", prompt.limit.describe());
    return concat(
        formatSeconds(prompt.seconds()), " for the ", Pass::ofPrompt(shape).tokens,
        "-token prompt, limited by ", prompt.limit.describe(), "; then ", formatSeconds(token.seconds()),
        " per token, limited by ", token.limit.describe(),
        drafts ? concat(", or about ", formatSeconds(drafts->secondsPerToken), " with drafts") : "");
}

Json Prediction::toJson() const {
    if (!isKnown()) return {{"why_no_times", whyUnknown}};
    Json json = {{"rates", Rates{basis}.sourceName()},      {"prompt_tokens", shape.promptTokens},
                 {"prefill_seconds", prompt.seconds()},     {"seconds_per_token", token.seconds()},
                 {"disk_bytes_per_token", token.diskBytes}, {"prefill_bottleneck", prompt.limit.describe()},
                 {"bottleneck", token.limit.describe()}};
    if (const double network = token.modules[rootModule].network; network > 0)
        json["network_seconds_per_token"] = network;
    if (!unsourcedCards.empty()) json["unsourced_cards"] = unsourcedCards;
    if (drafts)
        json["drafts"] = {{"source", nameOf(drafts->source)},
                          {"seconds_per_token", drafts->secondsPerToken},
                          {"tokens_per_pass", drafts->tokensPerPass}};
    return json;
}

}  // namespace layerlane
