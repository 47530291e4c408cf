#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/model/workload.h"

namespace layerlane {

/// Why a sequence has no more tokens.
enum class StopReason : uint8_t {
    /// The model gave one of its end-of-sequence tokens.
    StopToken,
    /// The text reached one of the generation config's `stop_strings`.
    StopString,
    /// It reached the limit of new tokens, so the text may be unfinished.
    Length,
    /// The user stopped the run.
    Interrupted,
};

/// The reason's name, such as "stop_token", or null if there is none.
Json stopReasonToJson(std::optional<StopReason> reason);
std::optional<StopReason> readStopReason(const JsonView& view);

/// How a run chose its tokens.
struct DecodingReport {
    Sampling sampling;
    /// The keys of the model's generation config that acted on the choice.
    std::vector<std::string> rules;
    /// The keys that ask for another way of choosing than the run's own, such as `do_sample`.
    std::vector<std::string> overridden;
    /// The most windows that one recording was heard in. Anything but a recording takes one.
    int64_t windows = 1;

    /// One sentence, such as "Decoded greedily, with the model's repetition_penalty."
    std::string describe() const;

    Json toJson() const;
    static DecodingReport fromJson(const JsonView& view);
};

/// One sentence on why the samples stopped, given a reason for each.
std::string describeStopReasons(const std::vector<StopReason>& reasons);

}  // namespace layerlane
