#pragma once

#include "core/engine/engine.h"
#include "core/plan/cost/draft_costs.h"
#include "core/plan/speedup_edits.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Of families with each kind of matrix and state, for wideModel().
inline const std::vector<std::string> widenedModels = {"llama",     "gpt_neox", "gemma3",
                                                       "qwen3_moe", "qwen3_5",  "deepseek_v3"};

inline at::Tensor randomValues(const OutlineTensor& tensor) {
    return (tensor.shape.size() > 1 ? at::randn(tensor.shape) * 0.1 : at::rand(tensor.shape) + 0.5)
        .to(at::kBFloat16);
}

/// A fixture model made wide enough for packing and for stand-ins, with random bfloat16 weights.
inline ModelReference wideModel(
    const std::string& name, const std::filesystem::path& folder,
    const std::function<at::Tensor(const OutlineTensor&)>& values = randomValues) {
    Json config = readJsonFile(fixture("models/" + name + "/config.json"));
    for (const char* key : {"hidden_size", "intermediate_size", "moe_intermediate_size"}) {
        if (config.contains(key)) config[key] = 192;
    }
    config["dtype"] = "bfloat16";
    return writeModel(config, folder, "bfloat16", values);
}

/// One sequence that repeats itself, so that the text has something to suggest.
inline RunInputs repeatingInputs(int64_t newTokens, const Speedups& speedups = {}) {
    RunInputs inputs{at::tensor({3, 9, 4, 3, 9, 7, 3, 9}, at::kLong).unsqueeze(0), {}, newTokens};
    inputs.speedups = speedups;
    return inputs;
}

/// As on a machine where a pass over many tokens takes no longer than over one, so that a run guesses all it
/// can.
inline DraftCosts freeChecking(DraftSource source) {
    DraftCosts costs;
    costs.source = source;
    costs.passSeconds.fill(1);
    costs.guessSeconds = 1e-3;
    costs.agreement = 0.7;
    costs.areCorrected = false;
    return costs;
}

}  // namespace layerlane::test
