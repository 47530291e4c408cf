#pragma once

#include "core/models/families/llama_like.h"
#include "core/models/parts/latent_attention.h"
#include "core/models/parts/mixture.h"

namespace layerlane {

/// A decoder with DeepSeek V3's mixture: a few dense layers, and then experts beside a shared one.
struct DeepseekLike : LlamaLike {
    struct MixtureDefaults {
        RouterRules router;
        int64_t inner = 0;
        int64_t denseLayers = 0;
        /// Which of first_k_dense_replace and mlp_layer_types the family reads.
        bool readsDenseCount = true;
        bool readsLayerTypes = false;
    };

    DeepseekLike(JsonView source, ModelOptions wanted, std::string name, const Defaults& defaults,
                 const MixtureDefaults& mixtureDefaults);

    /// Reads latent attention's keys, and makes the model's rope as wide as that needs. `usual` has the
    /// family's defaults for the sizes.
    LatentShape readLatent(const LatentShape& usual);
    /// 1 for each layer that attends to the keys which an earlier one has chosen. It is from indexer_types,
    /// or else a pattern such as "FSSF", or else a frequency.
    std::vector<size_t> readSharedChoices() const;
    LatentAttention& addLatentAttention(Composite& block, const LatentShape& shape) const;
    /// Adds "mlp" to the block.
    Module& addFeedForward(Composite& block, int64_t layer) const;

    MixtureShape mixture;
    int64_t sharedInner = 0;
    /// For each layer, 1 if it has experts.
    std::vector<size_t> isSparse;
};

}  // namespace layerlane
