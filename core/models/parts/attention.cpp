#include "core/models/parts/attention.h"

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/tile_sizes.h"
#include "core/device/devices.h"
#include "core/kernels/block_steps.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/head_cache.h"

namespace layerlane {

AttentionShape AttentionShape::read(const JsonView& heads, int64_t fallback, int64_t hidden, Sees sees) {
    const int64_t count = heads.integerOr(fallback, 1, config_limit::heads);
    if (hidden % count != 0) heads.expect(concat("a divisor of ", hidden));
    return {.hidden = hidden, .heads = count, .sees = sees};
}

void Attention::addProjections(const std::array<Projection, 3>& projections) {
    for (const auto& [part, name, bias] : projections) {
        const int64_t width = part == Part::Query ? shape_.queryWidth() : shape_.keyWidth();
        Module*& added = apart_.at(static_cast<size_t>(part));
        if (isCross() && part != Part::Query) {
            added = &add<CalledAs<Linear>>(name, CallPattern{shape_.sourcePositions, false}, shape_.hidden,
                                           width, LinearOptions{bias, dtype()});
        } else {
            added = &addLinear(name, shape_.hidden, width, bias);
        }
    }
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
    ModuleDemands own{
        .cacheBytesPerToken = shape_.sees == AttentionShape::Sees::All ? 0 : bytes(2 * shape_.keyWidth()),
        .cacheWindow = shape_.window,
        .inputBytes = bytes(shape_.hidden),
        .outputBytes = bytes(output_ != nullptr ? shape_.hidden : queries),
        .cpuWorkingBytes = beside + bytes(projected + queries),
        .gpuWorkingBytes = beside + bytes(projected + 2 * queries) + 4 * shape_.heads,
        .operationsPerPair = 4 * queries,
        .operators = 10,
        .biasBytesPerPair = shape_.isBiased ? 4 * shape_.heads : 0,
        .scoreBytesPerPair = shape_.scoreCap > 0 ? 8 * shape_.heads : 0};
    if (isCross()) own.sourcePositions = shape_.sourcePositions;
    own.heads = {shape_.heads / shape_.keyValueHeads, bytes(shape_.headSize), bytes(1)};
    if (shape_.sees == AttentionShape::Sees::Earlier)
        own.int8CacheBytesPerToken = 2 * (keys + 2 * keys / int8CacheGroup(shape_.headSize));
    if (shape_.rotation) {
        // Rotating with LibTorch's operators takes two and a half copies.
        own.operators += 2;
        const int64_t rotating =
            bytes(std::max(4 * queries, queries + 4 * keys) + (beside > 0 ? projected : 0));
        if (!shape_.rotation->turnsWholeHeads || !suitsVectorSteps(dtype(), shape_.headSize / 2))
            own.cpuWorkingBytes = std::max(own.cpuWorkingBytes, rotating);
        own.gpuWorkingBytes = std::max(own.gpuWorkingBytes, rotating);
    }
    noteWhatIsHeld(own);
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
    holds(output_, queries);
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

at::Tensor Attention::attendToSelf(const Arguments& arguments) const {
    const at::Tensor& hidden = arguments.tensor(0);
    std::vector<at::Tensor> joined;
    if (Module* projection = shared().joined()) {
        const at::Tensor all = (*projection)(hidden);
        joined = isHeadByHead_ ? all.view({all.size(0), all.size(1), shape_.heads, -1}).chunk(3, -1)
                               : shared().split(all);
    }
    const auto project = [&](size_t part) {
        at::Tensor heads = joined.empty() ? (*apart_.at(part))(hidden) : joined[part];
        if (!isHeadByHead_) heads = splitHeads(heads);
        if (part == 2) return heads;
        if (norms_.at(part) != nullptr) heads = (*norms_.at(part))(heads);
        return shape_.rotation ? shape_.rotation->turn(heads, arguments.keywords[keyword::rotation]) : heads;
    };
    const at::Tensor queries = project(0);
    const KeysAndValues fresh{{project(1).transpose(1, 2)}, {project(2).transpose(1, 2)}};
    const bool isCached = shape_.sees == AttentionShape::Sees::Earlier && statesOf(arguments) != nullptr;
    return isCached ? attendToCache(queries, fresh, arguments) : attend(queries, fresh, arguments);
}

at::Tensor Attention::attendToCache(const at::Tensor& queries, const KeysAndValues& fresh,
                                    const Arguments& arguments) const {
    LayerStates& states = *statesOf(arguments);
    const CachePlacement placement = states.placementOf(*this);
    const c10::Device device = placement.isInRam ? at::kCPU : queries.device();
    const auto extended = [&](size_t number, const HeadTensor& more) {
        return states
            .of<HeadCache>(*this, number, states.roomFor(shape_.window), shape_.window, placement.precision)
            .write(states.pass().past, moveTensor(more.numbers, device));
    };
    const KeysAndValues seen{extended(0, fresh.keys), extended(1, fresh.values), states.pass().end()};
    return moveTensor(attend(moveTensor(queries, device), seen, arguments), queries.device());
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
    const Value& lengths = keywords[keyword::packedLengths];
    return lengths.isNothing() ? attending(queries, seen)
                               : attending.withinEach(lengths.as<std::vector<int64_t>>(), queries, seen);
}

}  // namespace layerlane
