#include "core/generation/reply/turn.h"

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

std::string Reply::describeEnd() const {
    if (run.stopReason == StopReason::Length)
        return filledContext ? "Cut short, because the context is full."
                             : "Cut short at the limit of new tokens.";
    if (run.stopReason == StopReason::StopString) return "Ended at a stop string.";
    return message.toolCalls.empty() ? "The model ended its turn." : "The model called a tool.";
}

std::string Reply::describeFigures() const {
    const auto counted = [](int64_t count) { return concat(count, count == 1 ? " token" : " tokens"); };
    return concat("Read ", counted(run.promptTokens - run.cachedTokens),
                  run.prefillSeconds > 0 ? concat(" in ", formatSeconds(run.prefillSeconds)) : "",
                  run.cachedTokens > 0 ? concat(" (", run.cachedTokens, " more were cached)") : "",
                  ", and wrote ", counted(std::ssize(tokens)),
                  run.secondsPerToken ? concat(" at ", formatSeconds(*run.secondsPerToken), " each") : "",
                  run.simulated ? ", on simulated GPUs." : ".");
}

}  // namespace layerlane
