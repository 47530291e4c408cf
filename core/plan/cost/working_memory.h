#pragma once

#include <cstdint>
#include <map>

#include "core/plan/cost/prompt_route.h"
#include "core/plan/cost/staging.h"
#include "core/plan/model/workload.h"

namespace layerlane {

struct WorkingMemory {
    int64_t peak = 0;
    /// How much of that may be a block's weights, held for a prompt's chunks.
    int64_t held = 0;
};

/// The peak bytes on each device of activations, logits and weights that are fetched for a call. It is found
/// by walking through the calls of the prompt and of the last token, with its guesses if it `checksGuesses`,
/// as the modules' ModuleDemands describe them.
std::map<Lane, WorkingMemory> workingMemory(const Layout& layout, const Staging& staging,
                                            const RunShape& shape, const PromptRoute& route,
                                            bool checksGuesses);

/// Returns a × b × c, capped at 10¹³. That is beyond any machine's memory, yet sums over all modules cannot
/// overflow.
int64_t boundedProduct(int64_t a, int64_t b, int64_t c = 1);

}  // namespace layerlane
