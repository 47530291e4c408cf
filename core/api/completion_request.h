#pragma once

#include <cstdint>
#include <string_view>

#include "core/generation/own_sampling.h"
#include "core/generation/reply/turn.h"

namespace layerlane {

/// The body of a request to /v1/chat/completions or to /v1/completions.
struct CompletionRequest {
    enum class Kind : uint8_t { Chat, Text };

    /// docs/endpoint.md states these.
    static constexpr int64_t mostValues = 300'000;
    static constexpr size_t mostMessages = 10'000;
    static constexpr size_t mostTools = 256;
    static constexpr size_t mostStopStrings = 16;
    static constexpr size_t longestStopString = 1000;

    Kind kind = Kind::Chat;
    /// All but its sampling, for which the model's own settings must be known.
    Turn turn;
    SamplingChoices sampling;
    bool streams = false;
    bool streamsUsage = false;

    /// Throws ApiError, naming the field, for whatever is wrong or is not supported.
    static CompletionRequest parse(Kind kind, std::string_view body);
};

}  // namespace layerlane
