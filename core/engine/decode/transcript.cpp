#include "core/engine/decode/transcript.h"

#include <ATen/ATen.h>

namespace layerlane {

Transcript::Transcript(const RunInputs& inputs, int64_t row)
    : inputs_(&inputs),
      firstWindow_(inputs.source[row]),
      frames_(firstWindow_.size(1)),
      tokens_{inputs.ids[row][0].item<int64_t>()} {
    if (const auto& recording = row < std::ssize(inputs.recordings) ? inputs.recordings[row] : std::nullopt) {
        reader_.emplace(*recording);
        frames_ = recording->frames;
    }
    const std::optional<SpeechRules>& speech = inputs.generation.speech;
    if (!speech) return;
    if (frames_ > firstWindow_.size(1) || speech->isAlwaysTimed) firstTimestamp_ = speech->firstTimestamp;
    opening_ = firstTimestamp_ ? speech->timedOpening : speech->plainOpening;
}

Continuation::Start Transcript::start() const {
    return {.prompt = {tokens_.front()},
            .opening = opening_,
            .newTokens =
                std::min(inputs_->newTokens, std::ssize(opening_) + inputs_->transcriptTokens.value_or(0)),
            .isTimed = firstTimestamp_.has_value()};
}

at::Tensor Transcript::features() {
    if (!reader_) return at::constant_pad_nd(firstWindow_.slice(1, frame_), {0, frame_});
    const Array window = reader_->window(frame_);
    return at::tensor(window.values, at::kFloat).view(window.shape).to(firstWindow_.scalar_type());
}

void Transcript::follow(const Continuation& window) {
    if (isFinished()) return;
    std::span<const int64_t> written = window.written();
    if (frame_ == 0 && written.empty()) {
        tokens_ = window.tokens();
        settled_ = tokens_.size();
    }
    const std::optional<StopReason> reason = window.stopReason();
    if (reason == StopReason::StopToken && !written.empty()) written = written.first(written.size() - 1);
    WindowCut cut{written.size()};
    if (firstTimestamp_) {
        cut = WindowCut::of(written, *firstTimestamp_);
        // Until the window ends, only what a pair of timestamps has closed is sure to be kept.
        if (!reason && !cut.frames) cut.tokens = 0;
    }
    if (settled_ + cut.tokens > tokens_.size()) {
        tokens_.resize(settled_);
        tokens_.insert(tokens_.end(), written.begin(), written.begin() + static_cast<ptrdiff_t>(cut.tokens));
    }
    if (!reason) return;

    // The language that the first window detected holds for the others.
    for (size_t index = 0; index < opening_.size() && index + 1 < settled_; ++index)
        opening_[index] = {tokens_[index + 1]};
    settled_ = tokens_.size();
    frame_ = reason == StopReason::StopString ? frames_ : frame_ + cut.frames.value_or(firstWindow_.size(1));
    if (stopReason_ != StopReason::Length) stopReason_ = reason;
    if (isFinished() && reason == StopReason::StopToken && !window.written().empty())
        tokens_.push_back(window.tokens().back());
}

}  // namespace layerlane
