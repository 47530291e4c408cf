#include "core/models/parts/compressed_attention.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/models/parts/latest_rows.h"
#include "core/models/parts/norms.h"

namespace layerlane {
namespace {

/// A call's tokens attend in at least so many pieces, if there are enough, and a piece has at most so many.
constexpr int64_t fewestPieces = 32;
constexpr int64_t longestPiece = 16;

/// Multiplies [batch, tokens, heads, a] by [batch, tokens or 1, a, b].
at::Tensor timesMatrices(const at::Tensor& heads, const at::Tensor& matrices) {
    return at::bmm(heads.reshape({matrices.size(0) * matrices.size(1), -1, heads.size(3)}),
                   matrices.flatten(0, 1))
        .view({heads.size(0), heads.size(1), heads.size(2), -1});
}

}  // namespace

/// What the tokens of one call attend to.
class CompressedAttention::Call {
public:
    /// `fresh` holds their own vectors, and `compressed` is what the compressor gave, if there is one.
    Call(const CompressedAttention& owner, const Arguments& arguments, const at::Tensor& fresh,
         const Value& compressed)
        : owner_(owner),
          window_(owner.shape_.window),
          past_(statesOf(arguments) != nullptr ? statesOf(arguments)->pass().past : 0),
          padding_(arguments.keywords[keyword::attentionMask].tensorOrUndefined()),
          latest_(afterLatestRows(owner, arguments, fresh, window_ - 1).to(at::kFloat)) {
        if (compressed.isNothing()) return;
        const TokenGroups& groups = groups_.emplace(arguments, owner.shape_.entries.grouping);
        entries_ = groups.withEarlier(owner, compressed.items().at(0).tensor());
        chosen_ = compressed.items().at(1).tensorOrUndefined();
        if (chosen_.defined()) return;
        entries_ = entries_.narrow(1, 0, groups.mostSeenAfter(fresh.size(1))).to(at::kFloat);
        seen_ = groups.seen();
    }

    /// Replaces `count` of the queries, from `first` on, with their results.
    void attend(const at::Tensor& allQueries, int64_t first, int64_t count) const {
        const at::Tensor own = allQueries.narrow(1, first, count);
        const at::Tensor queries = own.to(at::kFloat) / std::sqrt(static_cast<double>(own.size(3)));
        std::vector<Vectors> sets{inWindow(first, count)};
        if (const int64_t most = groups_ ? groups_->mostSeenAfter(first + count) : 0; most > 0)
            sets.push_back(chosen_.defined() ? chosenEntries(first, count, most)
                                             : allEntries(first, count, most));

        std::vector<at::Tensor> scores;
        scores.reserve(sets.size() + 1);
        for (const auto& [vectors, isHidden] : sets) {
            scores.push_back(
                timesMatrices(queries, vectors.transpose(2, 3))
                    .masked_fill_(isHidden.unsqueeze(2), -std::numeric_limits<double>::infinity()));
        }
        // A head's sink takes a share of the weight, and has no value.
        scores.push_back(owner_.sinks_.get().view({1, 1, -1, 1}).expand({own.size(0), count, -1, 1}));
        const at::Tensor weights = at::cat(std::exchange(scores, {}), 3).softmax(3);

        const int64_t near = sets.front().vectors.size(2);
        const at::Tensor sum = timesMatrices(weights.narrow(3, 0, near), sets.front().vectors);
        if (sets.size() > 1) sum.add_(timesMatrices(weights.slice(3, near, -1), sets.back().vectors));
        own.copy_(sum);
    }

private:
    struct Vectors {
        /// [batch, tokens or 1, count, size], in float32.
        at::Tensor vectors;
        /// [batch or 1, tokens, count].
        at::Tensor isHidden;
    };

    at::TensorOptions indexOptions() const { return latest_.options().dtype(at::kLong); }

    Vectors inWindow(int64_t first, int64_t count) const {
        const int64_t start = std::max<int64_t>(past_ + first - window_ + 1, 0);
        const int64_t end = past_ + first + count;
        const at::Tensor distances = at::arange(end - count, end, indexOptions()).view({1, count, 1}) -
                                     at::arange(start, end, indexOptions());
        at::Tensor isHidden = (distances < 0) | (distances >= window_);
        if (padding_.defined()) isHidden = isHidden | padding_.slice(1, start, end).eq(0).unsqueeze(1);
        return {latest_.narrow(1, start - past_ + window_ - 1, end - start).unsqueeze(1), isHidden};
    }

    Vectors allEntries(int64_t first, int64_t count, int64_t most) const {
        return {entries_.narrow(1, 0, most).unsqueeze(1),
                at::arange(most, indexOptions()) >= seen_.narrow(1, first, count)};
    }

    Vectors chosenEntries(int64_t first, int64_t count, int64_t most) const {
        const at::Tensor chosen = chosen_.narrow(1, first, count).slice(2, 0, most);
        const at::Tensor starts = at::arange(chosen.size(0), indexOptions()).mul_(entries_.size(1));
        const at::Tensor rows = chosen.clamp_min(0).add_(starts.view({-1, 1, 1})).flatten();
        return {entries_.flatten(0, 1).index_select(0, rows).to(at::kFloat).unflatten(0, chosen.sizes()),
                chosen < 0};
    }

    const CompressedAttention& owner_;
    int64_t window_;
    int64_t past_;
    at::Tensor padding_;
    /// The vectors of the call's tokens, after those of the window before them.
    at::Tensor latest_;
    std::optional<TokenGroups> groups_;
    at::Tensor entries_;
    /// One of these two says which entries each token attends to.
    at::Tensor chosen_;
    at::Tensor seen_;
};

CompressedAttention::CompressedAttention(Origin origin, CompressedAttentionShape shape)
    : Composite(std::move(origin)),
      shape_(std::move(shape)),
      sinks_(addWeight("sinks", {shape_.heads}, at::kFloat)) {}

void CompressedAttention::addChildren() {
    const auto& [hidden, size, grouping, epsilon, rope, family] = shape_.entries;
    const int64_t queries = shape_.heads * size;
    const int64_t columns = queries / shape_.outputGroups;
    narrowQueries_ = &addLinear("q_a_proj", hidden, shape_.queryRank, false);
    narrowNorm_ = &add<RmsNorm>("q_a_norm", shape_.queryRank, epsilon, dtype(), family + "RMSNorm");
    widenQueries_ = &addLinear("q_b_proj", shape_.queryRank, queries, false);
    headNorm_ = &addPart<WideNorm>("q_b_norm", family + "UnweightedRMSNorm",
                                   NormShape{size, shape_.heads, epsilon, /*isContiguous=*/true},
                                   WideNorm::Scale::None);
    vectors_ = &addLinear("kv_proj", hidden, size, false);
    vectorNorm_ = &add<RmsNorm>("kv_norm", size, epsilon, dtype(), family + "RMSNorm");
    narrowOutput_ =
        &add<HeadwiseLinear>("o_a_proj", shape_.outputGroups, shape_.outputRank, columns,
                             std::max(columns, shape_.outputRank), dtype(), family + "GroupedLinear");
    narrowOutput_->requireRowsIn(materials().quantisation);
    widenOutput_ = &addLinear("o_b_proj", shape_.outputGroups * shape_.outputRank, hidden, false);
    if (!shape_.compresses) return;
    auto& compressor = addPart<Compressor>("compressor", family + "Compressor", shape_.entries);
    compressor.addChildren(shape_.ranking, shape_.queryRank);
    compressor_ = &compressor;
}

ModuleDemands CompressedAttention::demands() const {
    const int64_t size = shape_.entries.width;
    const Grouping& grouping = shape_.entries.grouping;
    const int64_t narrow = bytes(shape_.queryRank);
    const int64_t queries = bytes(shape_.heads * size);
    const int64_t compressed = compressor_ != nullptr ? compressor_->demands().outputBytes : 0;
    const int64_t operations = 4 * shape_.heads * size;
    // What one token's piece holds for each vector that it attends to, and for each that it gathers.
    const int64_t scores = 12 * shape_.heads + 32;
    const int64_t gathered = scores + 4 * size + bytes(size);
    const int64_t piece = 16 * shape_.heads * size + scores * (shape_.window + longestPiece) +
                          (shape_.ranking ? gathered * shape_.ranking->kept : 0);
    const int64_t turning = bytes(4 * shape_.heads * shape_.entries.rope.width);
    const int64_t working =
        narrow + compressed + queries + 16 * size + std::max(piece / fewestPieces, turning);
    ModuleDemands own{.inputBytes = bytes(shape_.entries.hidden),
                      .outputBytes = bytes(shape_.entries.hidden),
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .heldBytes = {{narrowNorm_->name(), narrow},
                                    {widenQueries_->name(), narrow + compressed},
                                    {headNorm_->name(), narrow + compressed + queries},
                                    {vectors_->name(), narrow + compressed + queries},
                                    {vectorNorm_->name(), narrow + compressed + queries + bytes(size)},
                                    {narrowOutput_->name(), queries},
                                    {widenOutput_->name(), bytes(shape_.outputGroups * shape_.outputRank)}},
                      .operators = 60,
                      .stateBytes = RecurrentState::keptBytes((shape_.window - 1) * bytes(size)),
                      .operationsPerToken = operations * shape_.window,
                      .rewindBytes = (shape_.window - 1) * bytes(size)};
    if (compressor_ == nullptr) return own;
    own.heldBytes[compressor_->name()] = narrow;
    for (const Module* child :
         std::initializer_list<const Module*>{narrowQueries_, narrowNorm_, compressor_, widenQueries_,
                                              headNorm_, vectors_, vectorNorm_, narrowOutput_, widenOutput_})
        own.callOrder.push_back(child->name());
    own.cacheBytesPerToken = grouping.shareOf(bytes(size));
    own.operationsPerPair = grouping.shareOf(operations);
    own.heads.itemBytes = bytes(1);
    if (shape_.ranking) own.chosenKeys = shape_.ranking->kept * grouping.size;
    // With an indexer, this is for a call of few tokens, whose one piece is more than their share of it.
    own.workingBytesPerKey = grouping.shareOf(shape_.ranking ? gathered : 4 * size + longestPiece * scores);
    return own;
}

Value CompressedAttention::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    const std::vector<Value>& tables = arguments.keywords[keyword::rotation].items();
    const at::Tensor& cosines = tables.at(shape_.compresses ? 2 : 0).tensor();
    const at::Tensor& sines = tables.at(shape_.compresses ? 3 : 1).tensor();
    at::Tensor heads;
    {
        const at::Tensor narrow = (*narrowNorm_)((*narrowQueries_)(hidden));
        const Value compressed =
            compressor_ != nullptr ? compressor_->call({{hidden, narrow}, arguments.keywords}) : Value();
        heads = (*headNorm_)((*widenQueries_)(narrow).unflatten(2, {shape_.heads, -1}));
        turnEndsOfHeads(heads, cosines, sines);
        const at::Tensor fresh = (*vectorNorm_)((*vectors_)(hidden));
        turnEndsOfHeads(fresh.unsqueeze(2), cosines, sines);

        const Call call(*this, arguments, fresh, compressed);
        const int64_t tokens = hidden.size(1);
        const int64_t step = std::clamp<int64_t>(tokens / fewestPieces, 1, longestPiece);
        for (int64_t first = 0; first < tokens; first += step)
            call.attend(heads, first, std::min(step, tokens - first));
    }
    // The values were turned as keys, so each result is turned back by its own position.
    turnEndsOfHeads(heads, cosines, -sines);
    heads = narrowOutput_->callWith({0, shape_.outputRank},
                                    heads.flatten(2).unflatten(2, {shape_.outputGroups, -1}));
    return (*widenOutput_)(heads.flatten(2));
}

}  // namespace layerlane
