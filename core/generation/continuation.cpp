#include "core/generation/continuation.h"

#include <algorithm>
#include <limits>

#include "core/inputs/text/tokenizer.h"

namespace layerlane {

Continuation::Continuation(const GenerationConfig& config, std::vector<int64_t> stopTokens,
                           const Tokenizer* tokenizer, Start start)
    : config_(&config),
      stopTokens_(std::move(stopTokens)),
      tokenizer_(tokenizer),
      start_(std::move(start)),
      tokens_(start_.prompt) {}

std::span<const int64_t> Continuation::written() const {
    return std::span(tokens_).subspan(std::min(openingEnd(), tokens_.size()));
}

void Continuation::constrain(std::span<float> scores) const {
    if (tokens_.size() < openingEnd()) {
        const std::vector<int64_t>& candidates = start_.opening[tokens_.size() - start_.prompt.size()];
        const int64_t likeliest = std::ranges::max(candidates, {}, [&](int64_t id) { return scores[id]; });
        std::ranges::fill(scores, -std::numeric_limits<float>::infinity());
        scores[likeliest] = 0;
        return;
    }
    // In transformers, the opening is part of the prompt.
    const TokenHistory history{tokens_, start_.padding, static_cast<int64_t>(openingEnd()),
                               std::ssize(start_.prompt) + start_.newTokens, start_.source};
    for (const TokenRule& rule : config_->rules) rule.apply(scores, history);
    if (start_.isTimed && config_->speech) config_->speech->applyTimestampRules(scores, written());
}

void Continuation::append(int64_t token) {
    if (stopReason_) return;
    tokens_.push_back(token);
    if (std::ranges::count(stopTokens_, token) > 0) {
        stopReason_ = StopReason::StopToken;
    } else if (hasReachedStopString()) {
        stopReason_ = StopReason::StopString;
    } else if (std::ssize(tokens_) - std::ssize(start_.prompt) >= start_.newTokens) {
        stopReason_ = StopReason::Length;
    }
}

/// A stop string may start anywhere, even in the prompt, but it must end in the newest token.
bool Continuation::hasReachedStopString() const {
    return tokenizer_ != nullptr && std::ranges::any_of(config_->stopStrings, [&](const std::string& stop) {
               // Each token has a byte at least. A decoder may take a space off the first, so one more is
               // read.
               const auto tail = std::span(tokens_).last(std::min(tokens_.size(), stop.size() + 1));
               const std::string before =
                   tokenizer_->decode(tail.first(tail.size() - 1), SpecialTokens::Keep);
               const std::string after = tokenizer_->decode(tail, SpecialTokens::Keep);
               const auto known =
                   static_cast<size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
               return after.find(stop, known - std::min(known, stop.size() - 1)) != std::string::npos;
           });
}

}  // namespace layerlane
