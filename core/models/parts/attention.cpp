#include "core/models/parts/attention.h"

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/attention_sizes.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/kernels/block_steps.h"
#include "core/kernels/cuda/heads_call.h"
#include "core/kernels/single_steps.h"
#include "core/models/parts/block_links.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/head_cache.h"

namespace layerlane {
namespace {

/// On a GPU, without those of its projections.
int64_t launchesForAToken(const AttentionShape& shape, bool writesScores) {
    return (shape.rotation ? 2 : 3) + (writesScores || shape.window > 0 ? 1 : 0) +
           (shape.hasOutputGate ? 3 : 0);
}

}  // namespace

AttentionShape AttentionShape::read(const JsonView& heads, int64_t fallback, int64_t hidden, Sees sees) {
    const int64_t count = heads.integerOr(fallback, 1, config_limit::heads);
    if (hidden % count != 0) heads.expect(concat("a divisor of ", hidden));
    return {.hidden = hidden, .heads = count, .sees = sees};
}

void Attention::addProjection(const Projection& projection) {
    const auto& [part, name, bias] = projection;
    const int64_t width =
        part == Part::Query ? shape_.queryWidth() * (shape_.hasOutputGate ? 2 : 1) : shape_.keyWidth();
    Module*& added = apart_.at(static_cast<size_t>(part));
    if (isCross() && part != Part::Query) {
        added = &add<CalledAs<Linear>>(name, CallPattern{shape_.sourcePositions, false}, shape_.hidden, width,
                                       LinearOptions{bias, dtype()});
    } else {
        added = &addLinear(name, shape_.hidden, width, bias);
    }
}

void Attention::addProjections(const std::array<Projection, 3>& projections) {
    for (const Projection& projection : projections) addProjection(projection);
    if (!isCross()) sharedInput() = SharedInput(*this, {apart_.begin(), apart_.end()}, "qkv_proj");
}

void Attention::useJoined(Module& joined, bool headByHead) {
    sharedInput() = SharedInput(joined, {shape_.queryWidth(), shape_.keyWidth(), shape_.keyWidth()});
    isHeadByHead_ = headByHead;
}

ModuleDemands Attention::demands() const {
    const int64_t queries = shape_.queryWidth();
    // An encoder's keys are counted by its own positions.
    const int64_t keys = isCross() ? 0 : shape_.keyWidth();
    const int64_t projected = queries + 2 * keys;
    // The joined projection's output stays beside the turned copies of its parts.
    const int64_t beside =
        shared().joined() != nullptr && (shape_.rotation || norms_[0] != nullptr) ? bytes(queries + keys) : 0;
    const bool hasCache = shape_.sees != AttentionShape::Sees::All && keysFrom_ == nullptr;
    ModuleDemands own{
        .cacheBytesPerToken = hasCache ? bytes(2 * shape_.keyWidth()) : 0,
        .cacheWindow = shape_.window,
        .inputBytes = bytes(shape_.hidden),
        .outputBytes = bytes(output_ != nullptr ? shape_.hidden : queries),
        .cpuWorkingBytes = beside + bytes(projected + queries),
        .gpuWorkingBytes = beside + bytes(projected + 2 * queries) + 4 * shape_.heads,
        .operationsPerPair = 4 * queries,
        .operators = 10,
        .biasBytesPerPair = shape_.isBiased ? 4 * shape_.heads : 0,
        .scoreBytesPerPair = shape_.scoreCap > 0 || sinks_ != nullptr ? writtenScoreBytes(shape_.heads) : 0};
    own.launches = launchesForAToken(shape_, own.scoreBytesPerPair > 0);
    if (isCross()) own.sourcePositions = shape_.sourcePositions;
    own.heads = {shape_.heads / shape_.keyValueHeads, bytes(shape_.headSize), bytes(1)};
    if (hasCache && !isCross())
        own.int8CacheBytesPerToken = 2 * (keys + 2 * keys / int8CacheGroup(shape_.headSize));
    if (shape_.rotation) {
        // Where the CPU rotates with LibTorch's operators, that takes two and a half copies.
        own.operators += 2;
        const int64_t rotating =
            bytes(std::max(4 * queries, queries + 4 * keys) + (beside > 0 ? projected : 0));
        if (!shape_.rotation->turnsWholeHeads || !suitsVectorSteps(dtype(), shape_.headSize / 2))
            own.cpuWorkingBytes = std::max(own.cpuWorkingBytes, rotating);
    }
    noteWhatIsHeld(own);
    // These stay throughout: queries with their gates, and keys that are also values.
    const int64_t more =
        bytes((shape_.hasOutputGate ? 3 * queries : 0) + (norms_[2] != nullptr ? 2 * keys : 0));
    own.chosenKeys = chosenKeys_;
    own.cpuWorkingBytes += more + 8 * chosenKeys_;
    own.gpuWorkingBytes += more + 8 * chosenKeys_;
    for (auto& [child, held] : own.heldBytes) held += more;
    if (shape_.windowIsChunk) {
        // One chunk's result is beside that of all, and the padding is worked on in a few copies.
        own.cpuWorkingBytes = std::max(own.cpuWorkingBytes, bytes(projected + 2 * queries));
        own.gpuWorkingBytes = std::max(own.gpuWorkingBytes, bytes(projected + 3 * queries));
        own.workingBytesPerKey = 24;
    }
    return own;
}

void Attention::noteWhatIsHeld(ModuleDemands& demands) const {
    const int64_t queries = bytes(shape_.queryWidth());
    const int64_t keys = bytes(shape_.keyWidth());
    const bool isJoined = shared().joined() != nullptr;
    const auto holds = [&](const Module* child, int64_t size) {
        if (child != nullptr) demands.heldBytes[child->name()] = size;
    };
    holds(norms_[0], isJoined ? queries + 2 * keys : queries);
    holds(norms_[1], isJoined ? 2 * (queries + keys) : queries + keys);
    holds(norms_[2], queries + keys);
    holds(output_, queries);
    holds(indexer_, queries + 2 * keys);
    if (isJoined) return;
    holds(apart_[1], queries);
    holds(apart_[2], queries + keys);
}

Value Attention::forward(Arguments& arguments) {
    at::Tensor attended = isCross() ? attendToEncoder(arguments) : attendToSelf(arguments);
    return output_ != nullptr ? (*output_)(std::move(attended)) : attended;
}

at::Tensor Attention::splitHeads(const at::Tensor& projected) const {
    return projected.view({projected.size(0), projected.size(1), -1, shape_.headSize});
}

at::Tensor Attention::prepared(Part part, at::Tensor projected, const Arguments& arguments,
                               bool turnsLater) const {
    using enum AttentionShape::Norms;
    Module* const norm = norms_.at(static_cast<size_t>(part));
    const auto normaliseIf = [&](AttentionShape::Norms when) {
        if (norm != nullptr && shape_.norms == when) projected = (*norm)(projected);
    };
    normaliseIf(AcrossHeads);
    if (projected.dim() == 3) projected = splitHeads(projected);
    normaliseIf(BeforeRotation);
    if (turnsLater) return projected;
    if (shape_.rotation && part != Part::Value)
        projected = shape_.rotation->turn(projected, arguments.keywords[keyword::rotation]);
    normaliseIf(AfterRotation);
    return part == Part::Query && shape_.queryGrowth != 0 ? withGrowth(projected, arguments) : projected;
}

bool Attention::storesAsItTurns(const Arguments& arguments) const {
    const LayerStates* states = statesOf(arguments);
    return gpu::suitsKernels(arguments.tensor(0)) && shape_.rotation && shape_.queryGrowth == 0 &&
           shape_.norms != AttentionShape::Norms::AfterRotation &&
           shape_.sees == AttentionShape::Sees::Earlier && keysFrom_ == nullptr && states != nullptr &&
           states->tree() == nullptr && !states->placementOf(*this).isInRam;
}

std::pair<at::Tensor, KeysAndValues> Attention::turnAndStore(const at::Tensor& queries,
                                                             const KeysAndValues& fresh,
                                                             const Arguments& arguments) const {
    LayerStates& states = *statesOf(arguments);
    const int64_t past = states.pass().past;
    const KeysAndValues seen{
        HeadCache::of(states, *this, 0, shape_.window).prepareFor(past, fresh.keys.numbers),
        HeadCache::of(states, *this, 1, shape_.window).prepareFor(past, fresh.values.numbers),
        states.pass().end()};
    const gpu::HeadsCall call{
        shape_.rotation.value_or(Rotation()).callFor(queries, arguments.keywords[keyword::rotation]),
        fresh.keys.numbers.transpose(1, 2),
        fresh.values.numbers.transpose(1, 2),
        seen.keys,
        seen.values,
        past};
    return {call.result(), seen};
}

at::Tensor Attention::withGrowth(const at::Tensor& queries, const Arguments& arguments) const {
    const Value& given = arguments.keywords[keyword::growthPositions];
    const at::Tensor positions = given.isTensor() ? moveTensor(given.tensor(), queries.device())
                                                  : positionsOfPass(arguments, queries.device()).add_(1);
    const at::Tensor spans = positions.div(shape_.queryGrowthSpan, "floor").to(at::kFloat);
    return queries.mul_(
        tokenwise(spans.view({-1, queries.size(1), 1, 1}), &at::log1p).mul_(shape_.queryGrowth).add_(1));
}

at::Tensor Attention::attendToSelf(const Arguments& arguments) const {
    const at::Tensor& hidden = arguments.tensor(0);
    std::vector<at::Tensor> joined;
    if (Module* projection = shared().joined()) {
        const at::Tensor all = (*projection)(hidden);
        joined = isHeadByHead_ ? all.view({all.size(0), all.size(1), shape_.heads, -1}).chunk(3, -1)
                               : shared().split(all);
    }
    const auto project = [&](size_t part) {
        return joined.empty() ? (*apart_.at(part))(hidden) : joined[part];
    };

    std::vector<at::Tensor> queryAndGate;
    if (shape_.hasOutputGate) queryAndGate = project(0).unflatten(-1, {shape_.heads, -1}).chunk(2, -1);
    const bool turnsLater = storesAsItTurns(arguments);
    at::Tensor queries =
        prepared(Part::Query, shape_.hasOutputGate ? queryAndGate[0] : project(0), arguments, turnsLater);
    const bool keysAreValues = keysFrom_ == nullptr && joined.empty() && apart_[2] == nullptr;
    const at::Tensor both = keysAreValues ? project(1) : at::Tensor();
    const auto headsOf = [&](Part part) -> HeadTensor {
        if (keysFrom_ != nullptr) return {};
        return {
            prepared(part, keysAreValues ? both : project(static_cast<size_t>(part)), arguments, turnsLater)
                .transpose(1, 2)};
    };
    const KeysAndValues fresh{headsOf(Part::Key), headsOf(Part::Value), hidden.size(1)};
    std::optional<KeysAndValues> stored;
    if (turnsLater) std::tie(queries, stored) = turnAndStore(queries, fresh, arguments);
    at::Tensor attended = attendInSteps(arguments, [&](int64_t first, int64_t count) {
        const auto own = [&](const HeadTensor& heads) {
            return HeadTensor{someTokens(heads.numbers, 2, first, count)};
        };
        const KeysAndValues seen = stored ? *stored
                                   : keysFrom_ != nullptr
                                       ? borrowedKeys(arguments)
                                       : withEarlier({own(fresh.keys), own(fresh.values), count}, arguments);
        if (lendsKeys_) BlockLinks::of(arguments)->keysAndValues.insert_or_assign(this, seen);
        return attend(moveTensor(someTokens(queries, 1, first, count), seen.keys.numbers.device()), seen,
                      arguments);
    });
    attended = moveTensor(attended, queries.device());
    if (shape_.hasOutputGate)
        attended.mul_(
            tokenwise(queryAndGate[1].flatten(2), [](const at::Tensor& gate) { return gate.sigmoid_(); }));
    return attended;
}

KeysAndValues Attention::borrowedKeys(const Arguments& arguments) const {
    LayerStates* states = statesOf(arguments);
    if (states == nullptr) return BlockLinks::of(arguments)->keysAndValues.at(keysFrom_);
    return {HeadCache::revisit(*states, *keysFrom_, 0), HeadCache::revisit(*states, *keysFrom_, 1),
            states->pass().end()};
}

KeysAndValues Attention::withEarlier(const KeysAndValues& fresh, const Arguments& arguments) const {
    LayerStates* states = statesOf(arguments);
    if (shape_.sees != AttentionShape::Sees::Earlier || states == nullptr) return fresh;
    return {HeadCache::extend(*states, *this, 0, fresh.keys.numbers, shape_.window),
            HeadCache::extend(*states, *this, 1, fresh.values.numbers, shape_.window), states->pass().end()};
}

at::Tensor Attention::attendToEncoder(const Arguments& arguments) const {
    const at::Tensor queries = splitHeads((*apart_[0])(arguments.tensor(0)));
    const Value& encoded = arguments.keywords[keyword::encoded];
    LayerStates* states = statesOf(arguments);
    // Keys and values are computed once, in the first step.
    const auto ofEncoder = [&](size_t part) -> HeadTensor {
        if (encoded.isNothing()) {
            HeadTensor kept =
                states != nullptr ? states->of<HeadCache>(*this, part, 0).on(queries.device()) : HeadTensor();
            if (!kept.numbers.defined()) throw Error("A decoder's first step needs its encoder's input.");
            return kept;
        }
        const at::Tensor fresh = splitHeads((*apart_.at(part))(encoded.tensor())).transpose(1, 2);
        return states != nullptr ? states->of<HeadCache>(*this, part, fresh.size(2)).write(0, fresh)
                                 : HeadTensor{fresh};
    };
    return attend(queries, {ofEncoder(1), ofEncoder(2)}, arguments);
}

at::Tensor Attention::attend(const at::Tensor& queries, const KeysAndValues& seen,
                             const Arguments& arguments) const {
    const Value::Map& keywords = arguments.keywords;
    Attending attending{
        {shape_.scale > 0 ? shape_.scale : 1 / std::sqrt(static_cast<double>(shape_.headSize)),
         shape_.scoreCap},
        shape_.sees == AttentionShape::Sees::Earlier,
        shape_.window,
        keywords[isCross() ? keyword::sourceMask : keyword::attentionMask].tensorOrUndefined()};
    if (attending.padding.defined())
        attending.padding = moveTensor(attending.padding.slice(1, -seen.end), queries.device());
    if (shape_.isBiased)
        attending.bias = moveTensor(keywords[keyword::positionBias].tensor(), queries.device());
    if (sinks_ != nullptr) attending.sinks = moveTensor(sinks_->get(), queries.device());
    if (shape_.windowIsChunk) return attending.withinChunks(queries, seen);
    if (indexer_ != nullptr) {
        const Value chosen = indexer_->call({{arguments.tensor(0)}, keywords});
        if (chosen.isTensor())
            return attending.toChosen(moveTensor(chosen.tensor(), queries.device()), queries, seen);
    }
    const Value& lengths = keywords[keyword::packedLengths];
    return lengths.isNothing() ? attending(queries, seen)
                               : attending.withinEach(lengths.as<std::vector<int64_t>>(), queries, seen);
}

}  // namespace layerlane
