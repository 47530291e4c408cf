#include "core/models/parts/token_groups.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/device/devices.h"
#include "core/models/parts/composite.h"
#include "core/models/parts/latest_rows.h"

namespace layerlane {
namespace {

/// A module's RecurrentState has the number 0.
constexpr size_t entriesState = 1;
/// So many tokens are scored against all the groups at a time.
constexpr int64_t rankedAtOnce = 8;

/// An entry for each group. One that lies past the end of its sequence is never looked at, so it can always
/// rewind.
class GroupEntries final : public LayerState {
public:
    const at::Tensor& on(c10::IntArrayRef shape, const at::TensorOptions& options) {
        // Entries that are out of sight still get a weight of 0, and so must be finite.
        if (!entries_.defined()) entries_ = allocate(shape, options).zero_();
        move(entries_, options.device());
        return entries_;
    }
    int64_t bytes() const override { return bytesOf(entries_); }

private:
    at::Tensor entries_;
};

}  // namespace

TokenGroups::TokenGroups(const Arguments& arguments, const Grouping& grouping)
    : arguments_(arguments),
      grouping_(grouping),
      batch_(arguments.tensor(0).size(0)),
      tokens_(arguments.tensor(0).size(1)) {
    const LayerStates* states = statesOf(arguments);
    const int64_t past = states != nullptr ? states->pass().past : 0;
    if (const Value& mask = arguments.keywords[keyword::attentionMask]; mask.isTensor())
        isReal_ = moveTensor(mask.tensor(), at::kCPU).to(at::kBool).contiguous();
    for (int64_t sequence = 0; sequence < batch_; ++sequence) {
        const bool* flags =
            isReal_.defined() ? isReal_.const_data_ptr<bool>() + sequence * isReal_.size(1) : nullptr;
        int64_t real = flags != nullptr ? std::count(flags, flags + past, true) : past;
        realBefore_.push_back(real);
        for (int64_t token = 0; token < tokens_; ++token) {
            if ((flags == nullptr || flags[past + token]) && ++real % grouping_.size == 0) {
                sequences_.push_back(sequence);
                numbers_.push_back(real / grouping_.size - 1);
            }
            realBefore_.push_back(real);
        }
    }
}

at::Tensor TokenGroups::onDevice(const std::vector<int64_t>& numbers) const {
    return moveTensor(at::tensor(numbers, at::kLong), arguments_.tensor(0).device());
}

std::vector<int64_t> TokenGroups::realRows(int64_t sequence, int64_t tokens) const {
    const int64_t waiting = grouping_.waiting();
    const int64_t first = sequence * (waiting + tokens_);
    std::vector<int64_t> rows(static_cast<size_t>(waiting));
    std::iota(rows.begin(), rows.end(), first);
    for (int64_t token = 0; token < tokens; ++token) {
        if (isReal(sequence, token)) rows.push_back(first + waiting + token);
    }
    return rows;
}

at::Tensor TokenGroups::completed(const Module& owner, const at::Tensor& rows) const {
    const int64_t span = grouping_.span();
    const std::function keptAfter = [&](int64_t tokens) {
        std::vector<int64_t> kept;
        for (int64_t sequence = 0; sequence < batch_; ++sequence) {
            const std::vector<int64_t> real = realRows(sequence, tokens);
            kept.insert(kept.end(), real.end() - (span - 1), real.end());
        }
        return onDevice(kept);
    };
    const at::Tensor joined =
        afterLatestRows(owner, arguments_, rows, span - 1, isReal_.defined() ? keptAfter : nullptr);

    std::vector<int64_t> members;
    for (int64_t sequence = 0; sequence < batch_; ++sequence) {
        const std::vector<int64_t> real = realRows(sequence, tokens_);
        // The first group ends as many fresh rows in as it lacked.
        const int64_t lacking = grouping_.size - realBefore(sequence, 0) % grouping_.size;
        for (int64_t end = span - 1 + lacking; end <= std::ssize(real); end += grouping_.size)
            members.insert(members.end(), real.begin() + end - span, real.begin() + end);
    }
    if (members.empty()) return at::empty({0, span, rows.size(2)}, rows.options());
    return joined.flatten(0, 1).index_select(0, onDevice(members)).view({count(), span, rows.size(2)});
}

at::Tensor TokenGroups::withEarlier(const Module& owner, const at::Tensor& fresh) const {
    LayerStates* states = statesOf(arguments_);
    const int64_t room = (states != nullptr ? states->capacity() : tokens_) / grouping_.size;
    const std::vector<int64_t> shape{batch_, 1, room, fresh.size(1)};
    if (room == 0) return at::empty(shape, fresh.options()).squeeze(1);
    const at::Tensor entries = states != nullptr
                                   ? states->of<GroupEntries>(owner, entriesState).on(shape, fresh.options())
                                   : at::zeros(shape, fresh.options());
    if (count() > 0) {
        std::vector<int64_t> rows = numbers_;
        for (size_t group = 0; group < rows.size(); ++group) rows[group] += sequences_[group] * room;
        entries.flatten(0, 2).index_copy_(0, onDevice(rows), fresh.narrow(0, 0, count()));
    }
    return entries.squeeze(1);
}

at::Tensor TokenGroups::realSoFar() const {
    std::vector<int64_t> counts;
    counts.reserve(static_cast<size_t>(batch_ * tokens_));
    for (int64_t sequence = 0; sequence < batch_; ++sequence) {
        for (int64_t token = 0; token < tokens_; ++token)
            counts.push_back(isReal(sequence, token) ? realBefore(sequence, token + 1) : 0);
    }
    return onDevice(counts).view({batch_, tokens_, 1});
}

int64_t TokenGroups::mostSeenAfter(int64_t tokens) const {
    int64_t most = 0;
    for (int64_t sequence = 0; sequence < batch_; ++sequence)
        most = std::max(most, realBefore(sequence, tokens));
    return most / grouping_.size;
}

at::Tensor TokenGroups::positionsIn(const at::Tensor& groups) const {
    const int64_t size = grouping_.size;
    const at::Tensor offsets = at::arange(size, groups.options());
    const at::Tensor real = realSoFar();
    const at::Tensor open = seen() * size + offsets.narrow(0, 0, size - 1);
    // Until padding is allowed for, these count only real tokens.
    at::Tensor positions = at::cat({(groups.unsqueeze(3) * size + offsets).flatten(2).clamp_min_(-1),
                                    open.masked_fill_(open >= real, -1)},
                                   2);
    if (!isReal_.defined()) return positions;
    const at::Tensor ofReal = at::argsort(isReal_.logical_not(), /*stable=*/true, 1, false);
    const at::Tensor isNone = positions < 0;
    positions = moveTensor(ofReal, positions.device())
                    .gather(1, positions.clamp_min_(0).flatten(1))
                    .view(positions.sizes())
                    .masked_fill_(isNone, -1);
    // Padding sees the first position, so that no query is left without keys.
    positions.narrow(2, 0, 1).masked_fill_(real.eq(0), 0);
    return positions;
}

at::Tensor GroupRanking::best(const TokenGroups& groups, const at::Tensor& queries, const at::Tensor& weights,
                              const at::Tensor& keys) const {
    const int64_t tokens = queries.size(1);
    const int64_t all = groups.mostSeenAfter(tokens);
    const at::Tensor seen = groups.seen();
    const at::Tensor numbers = at::arange(all, seen.options());
    // While there are few enough, all are kept.
    const at::Tensor chosen =
        numbers.slice(0, 0, kept).expand({queries.size(0), tokens, std::min(all, kept)}).clone();
    const at::Tensor wideKeys = all > kept ? keys.narrow(1, 0, all).to(at::kFloat) : at::Tensor();
    for (int64_t first = 0; first < tokens; first += rankedAtOnce) {
        const int64_t count = std::min(rankedAtOnce, tokens - first);
        const int64_t candidates = groups.mostSeenAfter(first + count);
        if (candidates <= kept) continue;
        at::Tensor scores = at::bmm(queries.narrow(1, first, count).to(at::kFloat).flatten(1, 2),
                                    wideKeys.narrow(1, 0, candidates).transpose(1, 2))
                                .relu_()
                                .unflatten(1, {count, heads});
        if (weights.defined()) scores.mul_(weights.narrow(1, first, count).unsqueeze(3));
        scores = scores.sum(2).masked_fill_(numbers.narrow(0, 0, candidates) >= seen.narrow(1, first, count),
                                            -std::numeric_limits<double>::infinity());
        chosen.narrow(1, first, count).copy_(std::get<1>(scores.topk(kept, 2)));
    }
    return chosen.masked_fill_(chosen >= seen, -1);
}

void GroupRanking::addTo(ModuleDemands& demands, int64_t itemBytes) const {
    demands.cacheBytesPerToken = grouping.shareOf(itemBytes * headSize);
    demands.operationsPerPair = grouping.shareOf(2 * heads * headSize);
    // A group's key in float32, and its scores. With padding, each position is sorted too.
    demands.workingBytesPerKey = grouping.shareOf(4 * headSize + rankedAtOnce * (4 * heads + 8) + 8) + 32;
    demands.heads.itemBytes = itemBytes;
    // The choices, a token's query in float32, and its entry if there is no cache.
    const int64_t working = 24 * kept + 4 * (heads + 1) * headSize + 64;
    demands.cpuWorkingBytes += working;
    demands.gpuWorkingBytes += working;
    demands.operators += 20;
}

}  // namespace layerlane
