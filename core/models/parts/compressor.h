#pragma once

#include <string>

#include "core/models/parts/rotary.h"
#include "core/models/parts/token_groups.h"

// How DeepSeek V4 remembers the tokens that have left its window.
namespace layerlane {

struct CompressorShape {
    int64_t hidden = 0;
    /// Of an entry.
    int64_t width = 0;
    Grouping grouping;
    double epsilon = 1e-6;
    /// It must be the second of those in keyword::rotation.
    RopeConfig rope;
    /// Starts each class name.
    std::string family;
};

/// Turns the last elements of each head of [batch, tokens, heads, size], in place, each with its neighbour.
void turnEndsOfHeads(const at::Tensor& heads, const at::Tensor& cosines, const at::Tensor& sines);

/// Pools each group of tokens into an entry: every element is a mean over the group, with weights of its own.
/// It takes the hidden state, and the queries before they are widened. It gives a tuple of the entries that
/// the call completes, as TokenGroups::withEarlier() takes them, and of its indexer's choice if it has one.
class Compressor : public Composite {
public:
    Compressor(Origin origin, CompressorShape shape);
    /// Adds the children. With a `ranking` it gets an indexer, which widens queries of `queryRank` elements.
    void addChildren(const std::optional<GroupRanking>& ranking, int64_t queryRank);

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

    const CompressorShape& shape() const { return shape_; }
    void addPooling();
    void addRotary();
    at::Tensor entries(const TokenGroups& groups, const at::Tensor& hidden) const;

private:
    /// Of each token's values, and of its gates.
    int64_t rowWidth() const { return shape_.width * (shape_.grouping.overlaps ? 2 : 1); }
    /// From [groups, span, values and gates] to [groups, width].
    at::Tensor pooled(const TokenGroups& groups, const at::Tensor& rows) const;

    CompressorShape shape_;
    Weight& positionBias_;
    Module* values_ = nullptr;
    Module* gates_ = nullptr;
    Module* norm_ = nullptr;
    Module* rotary_ = nullptr;
    Module* indexer_ = nullptr;
};

}  // namespace layerlane
