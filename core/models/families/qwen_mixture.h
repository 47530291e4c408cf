#pragma once

#include "core/models/families/llama_like.h"
#include "core/models/parts/mixture.h"

namespace layerlane {

/// The experts of Qwen's families, and which layers have them.
class QwenMixture {
public:
    struct Defaults {
        int64_t experts = 0;
        int64_t chosen = 0;
        int64_t inner = 0;
        bool normalises = false;
        /// Whether norm_topk_prob, decoder_sparse_step and mlp_only_layers count.
        bool readsOlderKeys = true;
        /// The width of the shared expert; 0 for a family without one.
        int64_t sharedInner = 0;
        /// Without it, only the first of the older keys counts.
        bool mayHaveDenseLayers = true;
    };

    /// `model` must outlive it.
    QwenMixture(const LlamaLike& model, const Defaults& defaults);
    /// Adds "mlp" to the block: a mixture, or the model's plain MLP.
    Module& addTo(Composite& block, int64_t layer) const;
    /// For a family to change before it adds a layer.
    MixtureShape& shape() { return shape_; }

private:
    const LlamaLike& model_;
    MixtureShape shape_;
    int64_t sharedInner_ = 0;
    int64_t every_ = 1;
    std::vector<int64_t> denseLayers_;
};

}  // namespace layerlane
