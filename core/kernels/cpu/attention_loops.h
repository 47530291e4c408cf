#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "core/base/encoding.h"

// Attention's inner loops, for one head of keys. They run on the calling thread, and widen a few keys at a
// time to float32, so nothing that they hold grows with the context.
namespace layerlane::simd {

/// One head's keys or values. The row of position p is row p % room.
struct HeadRows {
    const void* data = nullptr;
    /// Float32, BFloat16, Float16 or Int8.
    Codec element = Codec::Float32;
    /// In elements.
    int64_t stride = 0;
    int64_t room = 0;
    /// For Int8: a float16 scale for each int8CacheGroup() of numbers, row after row.
    const void* scales = nullptr;
};

struct Head {
    HeadRows keys;
    HeadRows values;
    int64_t size = 0;
    /// A score is the dot product times `scale`. Above 0, `cap` then turns it into cap × tanh(score / cap).
    float scale = 1;
    float cap = 0;
    /// Whether a query sees no later key, and if `window` is above 0, only so many up to its own.
    bool isCausal = true;
    int64_t window = 0;
    /// By position, false for padding, which only a causal query at that very position sees. Null if there is
    /// none.
    const bool* isReal = nullptr;
    /// How many numbers at the start of each value count.
    int64_t valueSize = size;
};

constexpr float noSink = -std::numeric_limits<float>::infinity();

struct Query {
    /// It starts with the query's `size` numbers, and the result replaces them.
    float* numbers = nullptr;
    int64_t position = 0;
    /// What is added to its scores, by the key's position; null if nothing.
    const float* bias = nullptr;
    /// The binary logarithm of a weight that belongs to no value. attendToSegment() leaves it to its caller.
    float sink = noSink;
};

/// The keys at positions from `first` up to `end`.
struct KeyRange {
    int64_t first = 0;
    int64_t end = 0;
};

/// The most queries that attendMany() takes on this processor.
int64_t queriesAtOnce();

/// Gives each query its weighted mean of the values. A query's result does not depend on the other queries,
/// nor on keys in the range that it does not see.
void attendMany(const Head& head, KeyRange keys, std::span<const Query> queries);

/// For a few queries at one position, and at most keysInSegment keys. Each query's `size` numbers become its
/// weighted sum of the values. After them come the binary logarithm of the weights' unit, and their sum.
void attendToSegment(const Head& head, KeyRange keys, std::span<const Query> queries);

}  // namespace layerlane::simd
