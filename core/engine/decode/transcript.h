#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "core/engine/batches/run_inputs.h"
#include "core/generation/continuation.h"

namespace layerlane {

/// One sound's transcript, put together from the windows that the model hears in turn. As in transformers,
/// each window starts where the last finished passage of the one before ended.
class Transcript {
public:
    /// The inputs must be those of a speech model that has an opening to go through, and must outlive it.
    Transcript(const RunInputs& inputs, int64_t row);

    /// How the present window's tokens start.
    Continuation::Start start() const;
    /// The present window's features, as [bins, frames].
    at::Tensor features();
    /// Takes in the present window's tokens so far. Once they have stopped, it moves on to the next window.
    void follow(const Continuation& window);
    bool isFinished() const { return frame_ >= frames_; }

    /// The opening, the tokens of each window that are sure to be kept, and the last stop token.
    const std::vector<int64_t>& tokens() const { return tokens_; }
    /// It is Length if any window reached the limit of new tokens.
    std::optional<StopReason> stopReason() const { return isFinished() ? stopReason_ : std::nullopt; }
    /// The lowest id that is a time and not text, if the transcript has timestamps.
    std::optional<int64_t> firstTimestamp() const { return firstTimestamp_; }

private:
    const RunInputs* inputs_;
    at::Tensor firstWindow_;
    /// Nothing if the first window holds the whole sound.
    std::optional<RecordingReader> reader_;
    /// Where the present window starts, and where the sound ends.
    int64_t frame_ = 0;
    int64_t frames_;
    std::optional<int64_t> firstTimestamp_;
    Opening opening_;
    std::vector<int64_t> tokens_;
    /// How many of those are the opening, or come from earlier windows.
    size_t settled_ = 1;
    std::optional<StopReason> stopReason_;
};

}  // namespace layerlane
