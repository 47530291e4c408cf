#include "core/report/view/turns.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <span>

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

const char* phraseFor(Exchange::Ending ending) {
    // In the order of Exchange::Ending's values.
    constexpr std::array phrases{"Finished",
                                 "Ended at a stop string",
                                 "Cut off at the longest answer allowed",
                                 "Cut off by a full context",
                                 "Stopped",
                                 "Failed"};
    return phrases.at(static_cast<size_t>(ending));
}

}  // namespace

Exchange::Figures figuresOf(const RunResult& result) {
    return {result.promptTokens,
            result.cachedTokens,
            result.shape().newTokens,
            result.prefillSeconds,
            result.secondsPerToken.value_or(0),
            result.simulated};
}

Exchange::Ending endingOf(const RunResult& result, int64_t context) {
    using Ending = Exchange::Ending;
    switch (result.stopReason.value_or(StopReason::Length)) {
    case StopReason::StopToken:
        return Ending::StopToken;
    case StopReason::StopString:
        return Ending::StopString;
    case StopReason::Interrupted:
        return Ending::Interrupted;
    case StopReason::Length:
        break;
    }
    return figuresOf(result).contextUsed() >= context ? Ending::ContextFull : Ending::Length;
}

std::string describeEnding(const Exchange& exchange) {
    const bool isUnanswered = exchange.answer.empty() && exchange.reasoning.empty();
    if (isUnanswered && exchange.ending == Exchange::Ending::ContextFull) return "Too long for the context";
    return phraseFor(exchange.ending);
}

std::string describeFigures(const Exchange::Figures& figures) {
    if (figures.newTokens == 0) return concat(figures.promptTokens, " tokens to read");
    std::string text = concat(figures.newTokens, figures.newTokens == 1 ? " token" : " tokens");
    if (figures.secondsPerToken > 0)
        text += concat(" at ", formatNumber(1 / figures.secondsPerToken), " a second");
    text += concat(", after reading ", figures.promptTokens - figures.cachedTokens);
    if (figures.promptSeconds > 0) text += " in " + formatSeconds(figures.promptSeconds);
    if (figures.cachedTokens > 0) text += concat(" (", figures.cachedTokens, " cached)");
    return figures.simulated ? text + ", simulated" : text;
}

std::string describeTurn(const RunResult& result, int64_t context) {
    return concat(phraseFor(endingOf(result, context)), ": ", describeFigures(figuresOf(result)), ".");
}

std::string describeBriefly(const Sampling& sampling) {
    if (sampling.isGreedy()) return "Greedy";
    return concat("Temperature ", formatNumber(sampling.temperature),
                  sampling.topK > 0 ? concat(", top-k ", sampling.topK) : "",
                  sampling.topP < 1 ? concat(", top-p ", formatNumber(sampling.topP)) : "",
                  sampling.minP > 0 ? concat(", min-p ", formatNumber(sampling.minP)) : "");
}

int64_t contextUsed(const std::vector<Exchange>& exchanges) {
    for (const Exchange& exchange : std::views::reverse(exchanges)) {
        if (const auto& figures = exchange.figures) return figures->contextUsed();
    }
    return 0;
}

std::optional<Problem::Fix> longerContext(const Situation& now, int64_t needed, int64_t limit) {
    // An answer needs room too.
    const auto roomy = static_cast<uint64_t>(std::max(needed + needed / 4, now.workload.context + 1));
    Workload longer = now.workload;
    longer.context =
        std::min({std::max(static_cast<int64_t>(std::bit_ceil(roomy)), Conversation::usualContext), limit,
                  RunShape::mostTokens});
    const int64_t least = std::max(needed, now.workload.context) + 1;
    if (longer.context < least) return std::nullopt;

    const auto raiseTo = [](int64_t context) { return concat("Raise the context to ", context); };
    const Situation raised(now.outline(), now.plan, now.machine, longer, now.fusedOutline);
    if (raised.fit.fits()) return Problem::Fix{raiseTo(longer.context), {}, {}, longer.context};
    if (const Situation best = raised.with(raised.replanned()); best.fit.fits())
        return Problem::Fix{raiseTo(longer.context) + " and auto-place", best.plan, {}, longer.context};
    const int64_t longest = longestContext(now.layoutInMemory(), now.machine, longer, longer.context);
    if (longest < least) return std::nullopt;
    return Problem::Fix{raiseTo(longest), {}, {}, longest};
}

int64_t leaveOutEarlierHalf(std::vector<Exchange>& exchanges) {
    if (exchanges.empty()) return 0;
    const std::span earlier(exchanges.data(), exchanges.size() - 1);
    const auto lengthOf = [](const Exchange& exchange) {
        return exchange.isRemembered() ? exchange.question.size() + exchange.answer.size() : 0;
    };
    size_t whole = 0;
    for (const Exchange& exchange : earlier) whole += lengthOf(exchange);
    size_t gone = 0;
    int64_t count = 0;
    for (Exchange& exchange : earlier) {
        if (2 * gone >= whole || !exchange.isRemembered()) continue;
        gone += lengthOf(exchange);
        exchange.isLeftOut = true;
        ++count;
    }
    return count;
}

}  // namespace layerlane
