#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/project/conversation.h"
#include "core/report/profile/run_result.h"
#include "core/report/view/problems.h"

// What is said about a conversation's turns, and what the window offers when they fill the context.
namespace layerlane {

Exchange::Figures figuresOf(const RunResult& result);
/// Tells an answer that filled `context` from one that reached a limit of its own.
Exchange::Ending endingOf(const RunResult& result, int64_t context);

/// A phrase such as "Finished" or "Stopped by you".
std::string describeEnding(const Exchange& exchange);
/// "45 tokens at 21.3 a second, after reading 18 in 200 ms (120 cached)".
std::string describeFigures(const Exchange::Figures& figures);
/// The ending and the figures of an answer in one sentence.
std::string describeTurn(const RunResult& result, int64_t context);
/// "Greedy", or "Temperature 0.7, top-p 0.9".
std::string describeBriefly(const Sampling& sampling);

/// The tokens that the latest measured turn left in the context; 0 if there is none.
int64_t contextUsed(const std::vector<Exchange>& exchanges);

/// A longer context, up to `limit`, that holds more than `needed` tokens, with another plan if this one has
/// no room for it. Nothing if no plan has.
std::optional<Problem::Fix> longerContext(const Situation& now, int64_t needed, int64_t limit);

/// Leaves out the earliest turns that are remembered, until half of their text is gone. The last turn stays.
/// Returns how many that took.
int64_t leaveOutEarlierHalf(std::vector<Exchange>& exchanges);

}  // namespace layerlane
