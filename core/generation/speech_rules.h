#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

/// The candidates for each of a transcript's first tokens: the language, the task and so on. There are
/// several where the model is to detect the language.
using Opening = std::vector<std::vector<int64_t>>;

/// What a Whisper model's generation config adds to the usual rules.
struct SpeechRules {
    /// What follows the start token when the transcript has no timestamps, and when it has them.
    Opening plainOpening;
    Opening timedOpening;
    /// The token for the start of a window; each later token in the vocabulary is a later time. There is none
    /// if the model has no such tokens.
    std::optional<int64_t> firstTimestamp;
    /// How many timestamps into its window a transcript must have started.
    std::optional<int64_t> latestStart;
    /// The tokens below this one are text.
    int64_t endOfText = 0;
    /// Whether the config asks for timestamps in a recording that fits one window too.
    bool isAlwaysTimed = false;
    /// Why a recording of several windows is refused; empty if it is not.
    std::string whyNotLong;
    /// The keys that chose the opening.
    std::vector<std::string> keys;

    /// `config` is the model's own, where the oldest models keep their forced tokens.
    static SpeechRules read(const JsonView& settings, const JsonView& config, int64_t vocabulary);

    /// Lets timestamps come only in order and in pairs, one to end a passage and one to start the next.
    /// `written` are the window's tokens after its opening.
    void applyTimestampRules(std::span<float> scores, std::span<const int64_t> written) const;
};

/// Where a window's transcript is cut. A passage that the window's end interrupts is left to the next window.
struct WindowCut {
    /// How many of the tokens are kept.
    size_t tokens = 0;
    /// How many frames later the next window starts; nothing if this one was heard to its end.
    std::optional<int64_t> frames;

    /// `written` are the window's tokens, without its opening and its stop token.
    static WindowCut of(std::span<const int64_t> written, int64_t firstTimestamp);
};

}  // namespace layerlane
