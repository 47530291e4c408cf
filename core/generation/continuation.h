#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/generation/generation_config.h"

namespace layerlane {

class Tokenizer;

/// One sequence as it grows: which tokens may come next, and when it ends.
class Continuation {
public:
    struct Start {
        /// It includes `padding` tokens on its left.
        std::vector<int64_t> prompt;
        int64_t padding = 0;
        /// What the rules take for the encoder's tokens.
        std::vector<int64_t> source;
        /// The tokens that must follow the prompt. They count among the new tokens.
        Opening opening;
        int64_t newTokens = 0;
        /// Whether a transcript has timestamps.
        bool isTimed = false;
    };

    /// The config and the tokenizer must outlive it. The tokenizer may be null unless there are stop strings.
    Continuation(const GenerationConfig& config, std::vector<int64_t> stopTokens, const Tokenizer* tokenizer,
                 Start start);

    /// Whether constrain() can change anything.
    bool hasRules() const { return !config_->rules.empty() || !start_.opening.empty() || start_.isTimed; }
    /// Applies the rules to the scores of the next token. In the opening, only the likeliest candidate is
    /// left.
    void constrain(std::span<float> scores) const;
    /// Does nothing once the sequence has ended.
    void append(int64_t token);
    /// Ends the sequence as a stop string does, unless it has ended at a stop token.
    void stop() {
        if (stopReason_ != StopReason::StopToken) stopReason_ = StopReason::StopString;
    }

    /// The prompt, and then the new tokens.
    const std::vector<int64_t>& tokens() const { return tokens_; }
    /// The new tokens after the opening.
    std::span<const int64_t> written() const;
    /// Nothing while the sequence goes on.
    std::optional<StopReason> stopReason() const { return stopReason_; }

private:
    size_t openingEnd() const { return start_.prompt.size() + start_.opening.size(); }
    bool hasReachedStopString() const;

    const GenerationConfig* config_;
    std::vector<int64_t> stopTokens_;
    const Tokenizer* tokenizer_;
    Start start_;
    std::vector<int64_t> tokens_;
    std::optional<StopReason> stopReason_;
};

}  // namespace layerlane
