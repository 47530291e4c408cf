#include "core/plan/cost/pass.h"

#include <algorithm>

namespace layerlane {

std::vector<Pass> Pass::inChunks(int64_t chunkTokens) const {
    std::vector<Pass> chunks;
    for (int64_t first = past; first < end(); first += chunkTokens) {
        const bool isLast = first + chunkTokens >= end();
        chunks.push_back(
            {phase, std::min(chunkTokens, end() - first), first, isLast ? logits : Logits::None});
    }
    return chunks;
}

Pass Pass::ofPrompt(const RunShape& shape) {
    const int64_t cached = std::clamp<int64_t>(shape.promptTokens - 1, 0, shape.cachedTokens);
    return {Phase::Prompt, shape.promptTokens - cached, cached, shape.allLogits ? Logits::All : Logits::Last};
}

Pass Pass::ofToken(const RunShape& shape, int64_t generated) {
    return {Phase::Generation, 1, shape.promptTokens + generated - 1};
}

Pass Pass::ofCheck(const RunShape& shape, int64_t generated, int64_t tokens) {
    return {Phase::Generation, tokens, ofToken(shape, generated).past, Logits::All};
}

bool mayDraft(const Outline& outline, const RunShape& shape) {
    return shape.speedups.draft != DraftChoice::Off && shape.batch == 1 && shape.chunkTokens > 1 &&
           outline[rootModule].demands.checksGuesses;
}

bool mayCacheExperts(const Outline& outline, const RunShape& shape) {
    return shape.speedups.cachesExperts && !outline.mixtures().empty() && !outline[rootModule].isInferred;
}

int64_t chunksOf(const Outline& outline, const RunShape& shape) {
    if (!outline[rootModule].demands.takesChunks || shape.chunkTokens == 0) return 1;
    return (Pass::ofPrompt(shape).tokens - 1) / shape.chunkTokens + 1;
}

int64_t bytesBetweenBlocks(const Outline& outline) {
    return outline[outline[outline.blockList()].children.front()].demands.inputBytes;
}

int64_t cacheRoom(int64_t context, int64_t window, int64_t chunkTokens) {
    return window > 0 ? std::min(context, window + chunkTokens) : context;
}

}  // namespace layerlane
