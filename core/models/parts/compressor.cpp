#include "core/models/parts/compressor.h"

#include <ATen/ATen.h>

#include <limits>

#include "core/kernels/rotation.h"
#include "core/models/parts/chain.h"
#include "core/models/parts/recurrent_state.h"

namespace layerlane {
namespace {

/// Pools keys of its own in the same way, and gives the entries that suit each token best.
class CompressorIndexer final : public Compressor {
public:
    CompressorIndexer(Origin origin, CompressorShape pooling, const GroupRanking& ranking)
        : Compressor(std::move(origin), std::move(pooling)), ranking_(ranking) {}

    void addLayers(int64_t queryRank) {
        queryRank_ = queryRank;
        addPooling();
        queries_ = &addLinear("q_b_proj", queryRank, ranking_.heads * ranking_.headSize, false);
        addRotary();
        auto& scorer = addPart<Chain>("scorer", shape().family + "IndexerScorer", shape().hidden);
        headWeights_ =
            &scorer.runs({scorer.addLinear("weights_proj", shape().hidden, ranking_.heads, false)});
    }

    ModuleDemands demands() const override {
        ModuleDemands own = Compressor::demands();
        const int64_t queries = bytes(ranking_.heads * ranking_.headSize);
        own.inputBytes += bytes(queryRank_);
        own.outputBytes = 8 * ranking_.kept;
        own.cpuWorkingBytes = own.gpuWorkingBytes += queries + bytes(ranking_.heads * 4 * shape().rope.width);
        own.heldBytes[queries_->name()] = bytes(shape().width);
        own.heldBytes[headWeights_->name()] = bytes(shape().width) + queries;
        ranking_.addTo(own, bytes(1));
        return own;
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor& hidden = arguments.tensor(0);
        const TokenGroups groups(arguments, shape().grouping);
        const at::Tensor keys = groups.withEarlier(*this, entries(groups, hidden));
        const at::Tensor queries =
            (*queries_)(arguments.tensor(1)).unflatten(2, {ranking_.heads, ranking_.headSize});
        const std::vector<Value>& tables = arguments.keywords[keyword::rotation].items();
        turnEndsOfHeads(queries, tables.at(2).tensor(), tables.at(3).tensor());
        return ranking_.best(groups, queries, (*headWeights_)(hidden), keys);
    }

private:
    GroupRanking ranking_;
    int64_t queryRank_ = 0;
    Module* queries_ = nullptr;
    Module* headWeights_ = nullptr;
};

}  // namespace

void turnEndsOfHeads(const at::Tensor& heads, const at::Tensor& cosines, const at::Tensor& sines) {
    const at::Tensor ends = heads.slice(3, -cosines.size(3));
    ends.copy_(RotationCall{ends, cosines, sines, /*pairsNeighbours=*/true}.result());
}

Compressor::Compressor(Origin origin, CompressorShape shape)
    : Composite(std::move(origin)),
      shape_(std::move(shape)),
      positionBias_(addWeight("position_bias", {shape_.grouping.size, rowWidth()}, at::kFloat)) {}

void Compressor::addPooling() {
    values_ = &addLinear("kv_proj", shape_.hidden, rowWidth(), false);
    gates_ = &addLinear("gate_proj", shape_.hidden, rowWidth(), false);
    norm_ = &add<RmsNorm>("kv_norm", shape_.width, shape_.epsilon, dtype(), shape_.family + "RMSNorm");
}

void Compressor::addRotary() {
    rotary_ = &addPart<RotaryEmbedding>("rotary_emb", shape_.family + "RotaryEmbedding",
                                        std::vector{shape_.rope}, /*pairsNeighbours=*/true);
}

void Compressor::addChildren(const std::optional<GroupRanking>& ranking, int64_t queryRank) {
    addPooling();
    addRotary();
    if (!ranking) return;
    CompressorShape keys = shape_;
    keys.width = ranking->headSize;
    auto& indexer = addPart<CompressorIndexer>("indexer", shape_.family + "Indexer", keys, *ranking);
    indexer.addLayers(queryRank);
    indexer_ = &indexer;
}

ModuleDemands Compressor::demands() const {
    const int64_t row = bytes(2 * rowWidth());
    const int64_t entry = bytes(shape_.width);
    // A token's row as it is made, joined to those that wait, and gathered; and its numbers in float32.
    const int64_t working = 2 * row + (shape_.grouping.overlaps ? 2 : 1) * row + 16 * rowWidth() + 64;
    ModuleDemands own{
        .inputBytes = bytes(shape_.hidden),
        .outputBytes = entry,
        .cpuWorkingBytes = working,
        .gpuWorkingBytes = working,
        .heldBytes = {{gates_->name(), row / 2}, {norm_->name(), entry}, {rotary_->name(), entry}},
        .operators = 25,
        .stateBytes = RecurrentState::keptBytes(shape_.grouping.waiting() * row),
        .rewindBytes = shape_.grouping.waiting() * row};
    if (indexer_ == nullptr) return own;
    const ModuleDemands indexer = indexer_->demands();
    own.inputBytes = indexer.inputBytes;
    own.outputBytes += indexer.outputBytes;
    own.heldBytes[indexer_->name()] = entry;
    return own;
}

at::Tensor Compressor::pooled(const TokenGroups& groups, const at::Tensor& rows) const {
    const int64_t size = shape_.grouping.size;
    at::Tensor values = rows.slice(2, 0, rowWidth());
    at::Tensor gates =
        (rows.slice(2, rowWidth()).unflatten(1, {-1, size}) + positionBias_.get()).flatten(1, 2);
    if (shape_.grouping.overlaps) {
        // The first half of a token's row is for the group after its own.
        const auto ownHalves = [&](const at::Tensor& both) {
            return at::cat({both.slice(1, 0, size).slice(2, 0, shape_.width),
                            both.slice(1, size).slice(2, shape_.width)},
                           1);
        };
        values = ownHalves(values);
        gates = ownHalves(gates);
        gates.slice(1, 0, size)
            .masked_fill_(groups.numbers().eq(0).view({-1, 1, 1}), -std::numeric_limits<double>::infinity());
    }
    return gates.softmax(1).mul_(values).sum(1).to(dtype());
}

at::Tensor Compressor::entries(const TokenGroups& groups, const at::Tensor& hidden) const {
    at::Tensor rows = (*values_)(hidden);
    rows = groups.completed(*this, at::cat({rows, (*gates_)(hidden)}, 2));
    // Weights are read ahead in the order of their use, so the norm is called even if no group is complete.
    const bool hasAny = groups.count() > 0;
    rows = hasAny ? pooled(groups, rows) : at::zeros({1, shape_.width}, hidden.options());
    rows = (*norm_)(std::move(rows));
    if (!hasAny) return rows;
    const Value tables =
        rotary_->call({{(groups.numbers() * shape_.grouping.size).unsqueeze(0), Value::of(int64_t{0})}});
    turnEndsOfHeads(rows.view({1, -1, 1, shape_.width}), tables.items().at(0).tensor(),
                    tables.items().at(1).tensor());
    return rows;
}

Value Compressor::forward(Arguments& arguments) {
    const at::Tensor fresh = entries(TokenGroups(arguments, shape_.grouping), arguments.tensor(0));
    return Value::Tuple{{fresh, indexer_ != nullptr ? indexer_->call(arguments) : Value()}};
}

}  // namespace layerlane
