#pragma once

#include <optional>

#include "core/models/parts/compressor.h"
#include "core/models/parts/headwise_linear.h"

namespace layerlane {

struct CompressedAttentionShape {
    /// Its width is that of a head. Only a layer that `compresses` uses the grouping and the rope.
    CompressorShape entries;
    bool compresses = false;
    /// If there is one, a token attends only to the entries that it ranks best.
    std::optional<GroupRanking> ranking;
    int64_t heads = 0;
    int64_t window = 0;
    int64_t queryRank = 0;
    /// The output projection narrows each of so many groups of heads on its own, to `outputRank` elements.
    int64_t outputGroups = 1;
    int64_t outputRank = 0;
};

/// DeepSeek V4's attention. A token has one vector, which every head uses as both key and value. The latest
/// tokens are attended to as they are, and all tokens as the entries of a Compressor.
class CompressedAttention final : public Composite {
public:
    CompressedAttention(Origin origin, CompressedAttentionShape shape);
    void addChildren();

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;
    bool checksGuesses() const override { return false; }

protected:
    Value forward(Arguments& arguments) override;

private:
    class Call;

    CompressedAttentionShape shape_;
    Weight& sinks_;
    Module* narrowQueries_ = nullptr;
    Module* narrowNorm_ = nullptr;
    Module* widenQueries_ = nullptr;
    Module* headNorm_ = nullptr;
    Module* vectors_ = nullptr;
    Module* vectorNorm_ = nullptr;
    HeadwiseLinear* narrowOutput_ = nullptr;
    Module* widenOutput_ = nullptr;
    Module* compressor_ = nullptr;
};

}  // namespace layerlane
