#pragma once

#include <cstdint>
#include <vector>

#include "core/engine/run_inputs.h"
#include "core/engine/sampler.h"
#include "core/models/decoder.h"
#include "core/models/kv_cache.h"

namespace layerlane {

/// A run, a step at a time; a model that does not generate has one. Use it in inference mode.
class Decoding {
public:
    Decoding(Model& model, const RunInputs& inputs, std::vector<int64_t> stopTokens);

    /// Runs the prompt, or the tokens last accepted. The logits are on the CPU, as [batch, positions,
    /// vocabulary or labels].
    at::Tensor step();
    /// All that an exported graph gave, unless it generates. step() gives the first of them.
    const NamedTensors& outputs() const { return outputs_; }
    /// Appends the next tokens, unless none were asked for.
    void accept(const at::Tensor& logits);
    bool isFinished() const { return finished_; }

    /// Each ends with its stop token, if it reached one.
    const std::vector<std::vector<int64_t>>& sequences() const { return sequences_; }
    const KvCache& cache() const { return cache_; }

private:
    at::Tensor choose(const at::Tensor& logits);
    void restart();
    at::Tensor runGraph();

    Model& model_;
    RunInputs inputs_;
    std::vector<int64_t> stopTokens_;
    int64_t generated_ = 0;
    /// For the next step, and all that came before if the model may have to restart.
    at::Tensor ids_;
    at::Tensor earlierIds_;
    at::Tensor padding_;
    at::Tensor positions_;
    KvCache cache_;
    std::vector<std::vector<int64_t>> sequences_;
    std::vector<bool> stopped_;
    /// Nothing if greedy.
    std::optional<Sampler> sampler_;
    NamedTensors outputs_;
    bool finished_ = false;
};

}  // namespace layerlane
