#include "core/models/parts/pooled_indexer.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/kernels/rotation.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/norms.h"
#include "core/models/parts/recurrent_state.h"
#include "core/nn/matrix_operations.h"

namespace layerlane {
namespace {

class AveragingIndexer final : public PooledIndexer {
public:
    AveragingIndexer(Origin origin, const GroupRanking& groups, int64_t hidden, int64_t turned)
        : PooledIndexer(std::move(origin), groups), hidden_(hidden), turned_(turned) {}

    void addChildren(const std::string& normClass, double epsilon) {
        constexpr auto scale = WideNorm::Scale::OnePlusWeight;
        const int64_t size = ranking().headSize;
        projection_ = &addLinear("index_qk_proj", hidden_, (ranking().heads + 1) * size, false);
        queryNorm_ =
            &addPart<WideNorm>("q_layernorm", normClass, NormShape{size, ranking().heads, epsilon}, scale);
        keyNorm_ = &addPart<WideNorm>("k_layernorm", normClass, NormShape{size, 1, epsilon}, scale);
    }

    ModuleDemands demands() const override {
        return choosingDemands(hidden_, ranking().headSize + 2 * turned_);
    }

protected:
    Value forward(Arguments& arguments) override {
        const int64_t size = ranking().headSize;
        const std::vector<Value>& tables = arguments.keywords[keyword::rotation].items();
        const at::Tensor& cosines = tables.at(0).tensor();
        const at::Tensor& sines = tables.at(1).tensor();
        const at::Tensor both = (*projection_)(arguments.tensor(0)).unflatten(2, {-1, size});
        const at::Tensor queries =
            RotationCall{(*queryNorm_)(both.slice(2, 0, -1).contiguous()), cosines, sines}.result();

        // A token's turn waits beside its key.
        const auto forEach = [&](const at::Tensor& table) {
            return table.squeeze(2).expand({both.size(0), -1, -1});
        };
        const TokenGroups groups(arguments, ranking().grouping);
        const at::Tensor rows =
            groups.completed(*this, at::cat({both.select(2, -1), forEach(cosines), forEach(sines)}, 2));
        // Weights are read ahead in the order of their use, so the norm is called even if no group is
        // complete.
        const bool hasAny = groups.count() > 0;
        at::Tensor keys = (*keyNorm_)(
            hasAny ? rows.slice(2, 0, size).sum(1, false, at::kFloat).div_(rows.size(1)).to(dtype())
                   : at::zeros({1, size}, rows.options()));
        if (hasAny) {
            const auto ofFirst = [&](int64_t start) {
                return rows.narrow(1, 0, 1).narrow(2, start, turned_).contiguous().unsqueeze(0);
            };
            keys = RotationCall{keys.view({1, -1, 1, size}), ofFirst(size), ofFirst(size + turned_)}.result();
        }
        return choose(groups, queries, {}, keys.view({-1, size}));
    }

private:
    int64_t hidden_;
    int64_t turned_;
    Module* projection_ = nullptr;
    Module* queryNorm_ = nullptr;
    Module* keyNorm_ = nullptr;
};

class WeighingIndexer final : public PooledIndexer {
public:
    WeighingIndexer(Origin origin, const GroupRanking& groups, int64_t hidden, int64_t queryRank)
        : PooledIndexer(std::move(origin), groups),
          inputs_(hidden + queryRank),
          positionBias_(addWeight("index_kpool_compress_ape", {groups.grouping.size, groups.headSize})),
          gates_(addWeight("index_kpool_compress_gate", {groups.headSize, hidden})) {}

    void addChildren(int64_t hidden, int64_t queryRank) {
        queries_ = &addLinear("wq_b", queryRank, ranking().heads * ranking().headSize, false);
        keys_ = &addLinear("wk", hidden, ranking().headSize, false);
        keyNorm_ = &addLayerNorm("k_norm", ranking().headSize, 1e-6);
        headWeights_ = &addLinear("weights_proj", hidden, ranking().heads, false);
    }

    ModuleDemands demands() const override {
        ModuleDemands own = choosingDemands(inputs_, 2 * ranking().headSize);
        // The CPU's product rearranges its input in a copy.
        own.cpuWorkingBytes += own.inputBytes;
        return own;
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor& hidden = arguments.tensor(0);
        const int64_t size = ranking().headSize;
        const at::Tensor queries = (*queries_)(arguments.tensor(1)).unflatten(2, {-1, size});
        at::Tensor rows = (*keyNorm_)((*keys_)(hidden));
        const at::Tensor headWeights = (*headWeights_)(hidden);
        const TokenGroups groups(arguments, ranking().grouping);
        rows =
            groups.completed(*this, at::cat({rows, multiply(hidden, gates_, {}, Product::RowIs::Output)}, 2));
        if (groups.count() == 0)
            return choose(groups, queries, headWeights, at::empty({0, size}, rows.options()));
        const at::Tensor weights = (rows.slice(2, size).to(at::kFloat) + positionBias_.get()).softmax(1);
        return choose(groups, queries, headWeights, weights.mul_(rows.slice(2, 0, size)).sum(1).to(dtype()));
    }

private:
    int64_t inputs_;
    Weight& positionBias_;
    Weight& gates_;
    Module* queries_ = nullptr;
    Module* keys_ = nullptr;
    Module* keyNorm_ = nullptr;
    Module* headWeights_ = nullptr;
};

}  // namespace

GroupRanking PooledIndexer::readRanking(int64_t heads, int64_t headSize, const JsonView& tokens,
                                        int64_t usualTokens, int64_t size) {
    const int64_t count = usualTokens > 0 && !tokens ? usualTokens : tokens.integer(1, config_limit::inner);
    if (count % size != 0) tokens.expect(concat("a multiple of the ", size, " tokens in a group"));
    return {{size}, heads, headSize, count / size};
}

Value PooledIndexer::choose(const TokenGroups& groups, const at::Tensor& queries, const at::Tensor& weights,
                            const at::Tensor& keys) const {
    const at::Tensor all = groups.withEarlier(*this, keys);
    if (groups.mostSeenAfter(queries.size(1)) <= ranking_.kept) return {};
    return groups.positionsIn(ranking_.best(groups, queries, weights, all));
}

ModuleDemands PooledIndexer::choosingDemands(int64_t inputs, int64_t rowWidth) const {
    const int64_t queries = bytes((ranking_.heads + 1) * ranking_.headSize);
    // The queries before and after they are turned, and a token's row in a few copies.
    const int64_t held = 2 * queries + 16 * rowWidth;
    const int64_t choice = 8 * chosenKeys(ranking_);
    const int64_t working = held + std::max(4 * queries, 2 * choice + choice / 8);
    const int64_t waiting = ranking_.grouping.waiting() * bytes(rowWidth);
    ModuleDemands own{.inputBytes = bytes(inputs),
                      .outputBytes = choice,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .operators = 30,
                      .stateBytes = RecurrentState::keptBytes(waiting),
                      .rewindBytes = waiting};
    for (const auto& child : children()) own.heldBytes[child->name()] = held;
    ranking_.addTo(own, bytes(1));
    return own;
}

Module& addAveragingIndexer(Composite& attention, const std::string& family, const GroupRanking& ranking,
                            int64_t hidden, int64_t turned, double epsilon) {
    auto& added =
        attention.addPart<AveragingIndexer>("indexer", family + "QSAIndexer", ranking, hidden, turned);
    added.addChildren(family + "RMSNorm", epsilon);
    return added;
}

Module& addWeighingIndexer(Composite& attention, const std::string& family, const GroupRanking& ranking,
                           int64_t hidden, int64_t queryRank) {
    auto& added =
        attention.addPart<WeighingIndexer>("indexer", family + "Indexer", ranking, hidden, queryRank);
    added.addChildren(hidden, queryRank);
    return added;
}

}  // namespace layerlane
