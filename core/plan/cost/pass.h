#pragma once

#include <cstdint>
#include <vector>

#include "core/plan/cost/module_times.h"
#include "core/plan/model/outline.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// One trip of some tokens through a model: a chunk of a prompt, or one generated token with any guesses at
/// the next. A run, its fit and its prediction are all made of these. How a prompt is cut never depends on
/// the plan, since that would change the answer's last bits.
struct Pass {
    enum class Logits : uint8_t { None, Last, All };

    Phase phase = Phase::Prompt;
    /// Both count the tokens of one sequence: those of this pass, and those that were read before it.
    int64_t tokens = 1;
    int64_t past = 0;
    Logits logits = Logits::Last;

    int64_t end() const { return past + tokens; }
    bool isPrompt() const { return phase == Phase::Prompt; }
    /// Whether it checks guesses, and so computes each token as a single step would.
    bool isCheck() const { return !isPrompt() && tokens > 1; }
    /// How many positions a module with that pattern of calls gets.
    int64_t tokensFor(const CallPattern& calls) const {
        return isPrompt() && calls.positions > 0 ? calls.positions : tokens;
    }

    /// This pass in chunks of at most so many tokens. Only the last gives any logits.
    std::vector<Pass> inChunks(int64_t chunkTokens) const;

    /// The part of a run's prompt that must be read, as one pass.
    static Pass ofPrompt(const RunShape& shape);
    /// The pass that follows so many generated tokens.
    static Pass ofToken(const RunShape& shape, int64_t generated);
    /// The same with so many tokens, of which all but the first are guesses.
    static Pass ofCheck(const RunShape& shape, int64_t generated, int64_t tokens);
};

/// How many chunks the model reads such a run's prompt in.
int64_t chunksOf(const Outline& outline, const RunShape& shape);

/// The size of one token's hidden state as it goes from one of a decoder's blocks to the next.
int64_t bytesBetweenBlocks(const Outline& outline);

/// Whether such a run may guess tokens, and check them in one pass.
bool mayDraft(const Outline& outline, const RunShape& shape);
/// The same for caching experts.
bool mayCacheExperts(const Outline& outline, const RunShape& shape);

/// How many tokens a layer's cache has room for. One with a sliding window is a ring, which also holds the
/// chunk that is being read.
int64_t cacheRoom(int64_t context, int64_t window, int64_t chunkTokens);

}  // namespace layerlane
