#pragma once

#include "core/models/parts/rotary.h"

namespace layerlane {

struct IndexerShape {
    int64_t hidden = 0;
    /// The width of the attention's compressed queries, from which it makes its own.
    int64_t queryRank = 0;
    int64_t heads = 0;
    int64_t headSize = 0;
    /// How many numbers at the start of a head turn, and whether they come in neighbouring pairs.
    int64_t turned = 0;
    bool isInterleaved = false;
    /// How many keys it keeps for each query.
    int64_t kept = 0;
};

/// Chooses the keys for DeepSeek's sparse attention, by a much smaller attention with a cache of its own. It
/// takes the hidden states and the compressed queries. It gives what Attending::toChosen() takes, or nothing
/// while there are so few keys that all are kept.
class Indexer final : public Composite {
public:
    Indexer(Origin origin, const IndexerShape& shape) : Composite(std::move(origin)), shape_(shape) {}
    Indexer& addChildren();

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;
    bool checksGuesses() const override { return false; }

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor turned(const at::Tensor& heads, const Arguments& arguments) const;
    /// `queries` are [batch, tokens, heads, size], `keys` [batch, keys, size], and `weights` [batch, tokens,
    /// heads].
    at::Tensor choose(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& weights,
                      const at::Tensor& padding) const;

    IndexerShape shape_;
    Module* queries_ = nullptr;
    Module* keys_ = nullptr;
    Module* keyNorm_ = nullptr;
    Module* headWeights_ = nullptr;
};

}  // namespace layerlane
