#pragma once

#include <optional>

#include "core/kernels/attending.h"
#include "core/models/parts/headwise_linear.h"
#include "core/models/parts/rotary.h"

namespace layerlane {

struct LatentShape {
    int64_t hidden = 0;
    int64_t heads = 0;
    /// The widths that queries, and keys with values, are compressed to. 0 leaves the queries uncompressed.
    int64_t queryRank = 0;
    int64_t latent = 0;
    /// The parts of a head's key: its own, and one that turns and that all heads share, which may be empty.
    int64_t plainSize = 0;
    int64_t turnedSize = 0;
    int64_t valueSize = 0;
    /// Whether the numbers that turn come in neighbouring pairs.
    bool isInterleaved = true;
    bool bias = false;
    double scale = 1;
    /// Of its two norms.
    double epsilon = 1e-6;
    /// For sparse attention, how many keys an indexer keeps; otherwise 0.
    int64_t chosenKeys = 0;
    /// As in ModelOptions. kv_b_proj is then two matrices, and that of the keys is transposed in each head.
    bool hasGgufLayout = false;

    int64_t cachedWidth() const { return latent + turnedSize; }
};

/// DeepSeek's attention, which caches one latent vector for each token. Keys and values are never made from
/// it: each query is taken into the latent space, and each head's result back out of it.
class LatentAttention final : public Composite {
public:
    LatentAttention(Origin origin, const LatentShape& shape) : Composite(std::move(origin)), shape_(shape) {}
    /// `family` starts the norms' class name.
    LatentAttention& addChildren(const std::string& family);
    /// `indexer` is a child that works as an Indexer does. Sparse attention without one takes the choice in
    /// the model's BlockLinks.
    void useIndexer(Module& indexer) { indexer_ = &indexer; }

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    void addExpansion();
    at::Tensor turned(const at::Tensor& heads, const Arguments& arguments) const;
    /// As [batch, 1, tokens, cached width].
    at::Tensor latentKeys(const Arguments& arguments) const;
    /// As [batch, tokens, heads, cached width].
    at::Tensor latentQueries(const at::Tensor& compressed, const Arguments& arguments) const;
    at::Tensor chosenKeys(const at::Tensor& compressed, const Arguments& arguments) const;
    at::Tensor attendInLatentSpace(const Arguments& arguments) const;

    LatentShape shape_;
    /// The first two are null if queries are not compressed.
    std::array<Module*, 3> queries_{};
    std::array<Module*, 2> keys_{};
    HeadwiseLinear* keyExpansion_ = nullptr;
    HeadwiseLinear* valueExpansion_ = nullptr;
    Module* output_ = nullptr;
    Module* indexer_ = nullptr;
};

}  // namespace layerlane
