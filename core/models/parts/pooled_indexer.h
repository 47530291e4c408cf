#pragma once

#include "core/base/json_view.h"
#include "core/models/parts/composite.h"
#include "core/models/parts/token_groups.h"

namespace layerlane {

/// Chooses the keys for sparse attention a group at a time, by one pooled key for each group. A token always
/// sees its own group. It gives what Attending::toChosen() takes, or nothing while all groups are kept.
class PooledIndexer : public Composite {
public:
    /// A ranking that keeps as many tokens as the setting `tokens` says, in groups of `size`. If
    /// `usualTokens` is 0, the setting must be there.
    static GroupRanking readRanking(int64_t heads, int64_t headSize, const JsonView& tokens,
                                    int64_t usualTokens, int64_t size);
    /// As ModuleDemands::chosenKeys.
    static int64_t chosenKeys(const GroupRanking& ranking) {
        return (ranking.kept + 1) * ranking.grouping.size - 1;
    }

    bool takesKeywords() const override { return true; }
    bool checksGuesses() const override { return false; }

protected:
    PooledIndexer(Origin origin, const GroupRanking& ranking)
        : Composite(std::move(origin)), ranking_(ranking) {}

    const GroupRanking& ranking() const { return ranking_; }
    /// `keys` are those of the groups that the call completes. The rest is as in GroupRanking::best().
    Value choose(const TokenGroups& groups, const at::Tensor& queries, const at::Tensor& weights,
                 const at::Tensor& keys) const;
    /// The demands of that, for an input of so many elements, and rows of so many to be pooled. Every child
    /// is called before it.
    ModuleDemands choosingDemands(int64_t inputs, int64_t rowWidth) const;

private:
    GroupRanking ranking_;
};

/// Adds Qwen's indexer to its attention. A group's key is the mean of its tokens', turned as the first is.
Module& addAveragingIndexer(Composite& attention, const std::string& family, const GroupRanking& ranking,
                            int64_t hidden, int64_t turned, double epsilon);
/// Adds GLM's, which also takes the compressed queries. Each element of a group's key has weights of its own.
Module& addWeighingIndexer(Composite& attention, const std::string& family, const GroupRanking& ranking,
                           int64_t hidden, int64_t queryRank);

}  // namespace layerlane
