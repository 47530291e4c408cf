// Highway includes this file once for each instruction set.

#include "core/kernels/cpu/attention_loops.h"

#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "core/base/tile_sizes.h"
#include "core/kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/cpu/attention_loops.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which sets the target.
#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector types' attributes.
HWY_BEFORE_NAMESPACE();
namespace layerlane::simd::HWY_NAMESPACE {
namespace {

#include "core/kernels/cpu/vectors.inc"

/// Scores are kept as binary logarithms of their weights.
constexpr float toBinary = std::numbers::log2e_v<float>;
constexpr float unseen = -std::numeric_limits<float>::infinity();

int64_t inWholeVectors(int64_t count) {
    return (count + lanes - 1) / lanes * lanes;
}

/// 2 to the power of numbers that are at most 0, within two parts in ten million. A NaN stays one.
HWY_INLINE Vector twoToThe(Vector exponents) {
    const hn::RebindToSigned<Floats> integers;
    // Adding this leaves the nearest whole number in the lowest bits, biased as an exponent is.
    const Vector shifter = hn::Set(floats, 12582912.0F + 127);
    const Vector shifted = hn::Add(exponents, shifter);
    const Vector rest = hn::Sub(exponents, hn::Sub(shifted, shifter));
    // Taylor's series, whose terms are (ln 2)ⁿ / n!.
    Vector power = hn::Set(floats, 1.5403530e-4F);
    HWY_UNROLL(6)
    for (const float term :
         {1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, std::numbers::ln2_v<float>, 1.0F})
        power = hn::MulAdd(power, rest, hn::Set(floats, term));
    const Vector whole = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
    // Smaller weights do not matter, and their products would be subnormal, which is slow.
    return hn::IfThenZeroElse(hn::Lt(exponents, hn::Set(floats, -64)), hn::Mul(power, whole));
}

HWY_INLINE Vector capped(Vector scores, float cap) {
    const Vector limit = hn::Set(floats, cap * toBinary);
    return hn::IfThenElse(hn::IsNaN(scores), scores,
                          hn::Mul(limit, hn::Tanh(floats, hn::Div(scores, limit))));
}

HWY_INLINE Vector spread(c10::Half number) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    const auto bits = hn::Set(hn::Rebind<uint16_t, Floats>(), number.x);
    return hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), bits));
#else
    // Elsewhere Highway's conversion would make a number of a NaN.
    return hn::Set(floats, static_cast<float>(number));
#endif
}

template <typename T>
HWY_INLINE void widenRow(const T* from, int64_t size, float* to) {
    int64_t at = 0;
    for (; at + lanes <= size; at += lanes) hn::Store(load(from + at), floats, to + at);
    if (at < size) hn::Store(loadPart(from + at, size - at), floats, to + at);
}

HWY_INLINE void widenScaledRow(const int8_t* from, const c10::Half* scales, int64_t size, int64_t group,
                               float* to) {
    for (int64_t first = 0; first < size; first += group) {
        const Vector scale = spread(*scales++);
        for (int64_t at = first; at < first + group; at += lanes) {
            const Vector numbers = at + lanes <= size ? load(from + at) : loadPart(from + at, size - at);
            hn::Store(hn::Mul(numbers, scale), floats, to + at);
        }
    }
}

template <typename T>
void widenAs(const HeadRows& rows, int64_t size, KeyRange range, float* to) {
    constexpr int64_t rowsAhead = 32;
    const int64_t width = inWholeVectors(size);
    const int64_t group = int8CacheGroup(size);
    const int64_t groups = size / group;
    int64_t row = range.first % rows.room;
    for (int64_t left = range.end - range.first; left > 0; --left, to += width) {
        const T* from = static_cast<const T*>(rows.data) + row * rows.stride;
        for (int64_t at = 0; at < size; at += perCacheLine<T>) prefetch(from + at, rowsAhead * rows.stride);
        if constexpr (sizeof(T) == 1) {
            widenScaledRow(from, static_cast<const c10::Half*>(rows.scales) + row * groups, size, group, to);
        } else {
            widenRow(from, size, to);
        }
        if (++row == rows.room) row = 0;
    }
}

/// Writes the range's rows as float32, each filled up with zeros to whole vectors.
void widenRows(const HeadRows& rows, int64_t size, KeyRange range, float* to) {
    (rows.element == Codec::BFloat16  ? &widenAs<hwy::bfloat16_t>
     : rows.element == Codec::Float16 ? &widenAs<hwy::float16_t>
     : rows.element == Codec::Int8    ? &widenAs<int8_t>
                                      : &widenAs<float>)(rows, size, range, to);
}

/// Attends with many queries, which lie across the vectors' lanes. The softmax then needs no work across
/// lanes, and both products take their keys and values one number at a time, as the cache has them.
class QueryPanel {
public:
    /// With strips of six rows, these fill the registers.
    static constexpr int vectors = lanes == 16 ? 4 : 2;
    static constexpr int64_t width = vectors * lanes;

    QueryPanel(const Head& head, std::span<const Query> queries)
        : head_(head),
          queries_(queries),
          rowWidth_(inWholeVectors(head.size)),
          numbers_(scratchOf((2 * head.size + tileKeys + 4) * width + tileKeys * rowWidth_)),
          sums_(numbers_ + head.size * width),
          scores_(sums_ + head.size * width),
          positions_(scores_ + tileKeys * width),
          largest_(positions_ + width),
          totals_(largest_ + width),
          shrinking_(totals_ + width),
          rows_(shrinking_ + width) {
        std::fill(numbers_, rows_, 0.0F);
        std::fill_n(largest_, width, std::numeric_limits<float>::lowest());
        for (int64_t lane = 0; const Query& query : queries) {
            for (int64_t at = 0; at < head.size; ++at)
                numbers_[at * width + lane] = query.numbers[at] * (head.scale * toBinary);
            if (query.sink != noSink) {
                largest_[lane] = query.sink;
                totals_[lane] = 1;
            }
            positions_[lane++] = static_cast<float>(query.position);
            earliest_ = std::min(earliest_, query.position);
            latest_ = std::max(latest_, query.position);
        }
    }

    /// Tiles start at fixed positions, so that a query's sums are the same whichever others come with it.
    void attendTo(KeyRange keys) {
        for (KeyRange tile{keys.first, keys.first}; tile.end < keys.end;) {
            tile = {tile.end, std::min((tile.end / tileKeys + 1) * tileKeys, keys.end)};
            const int64_t count = tile.end - tile.first;
            widenRows(head_.keys, head_.size, tile, rows_);
            multiply({rows_, rowWidth_, 1}, count, numbers_, head_.size, scores_, nullptr);
            adjustScores(tile);
            turnIntoWeights(count);
            if (head_.values.data != head_.keys.data) widenRows(head_.values, head_.size, tile, rows_);
            multiply({rows_, 1, rowWidth_}, head_.valueSize, scores_, count, sums_, shrinking_);
        }
        for (int64_t lane = 0; const Query& query : queries_) {
            const float share = totals_[lane] == 0 ? 0 : 1 / totals_[lane];
            for (int64_t at = 0; at < head_.valueSize; ++at)
                query.numbers[at] = sums_[at * width + lane] * share;
            ++lane;
        }
    }

private:
    static constexpr int64_t tileKeys = 48;
    static constexpr int stripRows = 6;

    struct Factors {
        const float* data;
        int64_t rowStride;
        int64_t depthStride;
    };

    template <int Rows>
    static void multiplyStrip(Factors factors, const float* panel, int64_t depth, float* out,
                              const float* kept) {
        Vector sums[Rows * vectors];
        HWY_UNROLL(24)
        for (int i = 0; i < Rows * vectors; ++i)
            sums[i] = kept != nullptr ? hn::Mul(load(out + i * lanes), load(kept + i % vectors * lanes))
                                      : hn::Zero(floats);
        const float* factor = factors.data;
        for (; depth > 0; --depth, panel += width, factor += factors.depthStride) {
            Vector parts[vectors];
            HWY_UNROLL(4)
            for (int part = 0; part < vectors; ++part) parts[part] = load(panel + part * lanes);
            HWY_UNROLL(6)
            for (int row = 0; row < Rows; ++row) {
                const Vector number = hn::Set(floats, factor[row * factors.rowStride]);
                HWY_UNROLL(4)
                for (int part = 0; part < vectors; ++part)
                    sums[row * vectors + part] = hn::MulAdd(number, parts[part], sums[row * vectors + part]);
            }
        }
        HWY_UNROLL(24)
        for (int i = 0; i < Rows * vectors; ++i) hn::Store(sums[i], floats, out + i * lanes);
    }

    /// Sets `out` to factors × panel, plus what it held times each lane's number in `kept`, if that is given.
    static void multiply(Factors factors, int64_t rows, const float* panel, int64_t depth, float* out,
                         const float* kept) {
        constexpr decltype(&multiplyStrip<1>) strips[stripRows] = {&multiplyStrip<1>, &multiplyStrip<2>,
                                                                   &multiplyStrip<3>, &multiplyStrip<4>,
                                                                   &multiplyStrip<5>, &multiplyStrip<6>};
        for (; rows > 0;
             rows -= stripRows, factors.data += stripRows * factors.rowStride, out += stripRows * width)
            strips[std::min<int64_t>(rows, stripRows) - 1](factors, panel, depth, out, kept);
    }

    void adjustScores(KeyRange tile) {
        const int64_t count = tile.end - tile.first;
        for (int64_t at = 0; head_.cap > 0 && at < count * width; at += lanes)
            hn::Store(capped(load(scores_ + at), head_.cap), floats, scores_ + at);
        for (int64_t lane = 0; queries_.front().bias != nullptr && lane < std::ssize(queries_); ++lane) {
            for (int64_t key = 0; key < count; ++key)
                scores_[key * width + lane] += toBinary * queries_[lane].bias[tile.first + key];
        }
        for (int64_t key = tile.first; key < tile.end; ++key) hide(key, scores_ + (key - tile.first) * width);
    }

    /// Hides one key from the queries that do not see it.
    HWY_INLINE void hide(int64_t key, float* scores) const {
        const bool isPadding = head_.isReal != nullptr && !head_.isReal[key];
        if (!head_.isCausal) {
            if (isPadding) std::fill_n(scores, width, unseen);
            return;
        }
        // It is seen from its own position, up to just before this one.
        const int64_t end = isPadding ? key + 1 : head_.window > 0 ? key + head_.window : latest_ + 1;
        if (key <= earliest_ && end > latest_) return;
        for (int64_t at = 0; at < width; at += lanes) {
            const Vector positions = load(positions_ + at);
            const auto sees = hn::AndNot(hn::Lt(positions, hn::Set(floats, static_cast<float>(key))),
                                         hn::Lt(positions, hn::Set(floats, static_cast<float>(end))));
            hn::Store(hn::IfThenElse(sees, load(scores + at), hn::Set(floats, unseen)), floats, scores + at);
        }
    }

    /// Weights are relative to the largest score so far. When that grows, the earlier sums must shrink.
    void turnIntoWeights(int64_t count) {
        Vector largest[vectors];
        Vector totals[vectors];
        HWY_UNROLL(4)
        for (int part = 0; part < vectors; ++part) largest[part] = load(largest_ + part * lanes);
        for (int64_t key = 0; key < count; ++key) {
            HWY_UNROLL(4)
            for (int part = 0; part < vectors; ++part)
                largest[part] = hn::Max(load(scores_ + key * width + part * lanes), largest[part]);
        }
        HWY_UNROLL(4)
        for (int part = 0; part < vectors; ++part) {
            const int64_t at = part * lanes;
            const Vector shrinking = twoToThe(hn::Sub(load(largest_ + at), largest[part]));
            hn::Store(shrinking, floats, shrinking_ + at);
            hn::Store(largest[part], floats, largest_ + at);
            totals[part] = hn::Mul(load(totals_ + at), shrinking);
        }
        for (float* scores = scores_; scores < scores_ + count * width; scores += width) {
            HWY_UNROLL(4)
            for (int part = 0; part < vectors; ++part) {
                const Vector weights = twoToThe(hn::Sub(load(scores + part * lanes), largest[part]));
                hn::Store(weights, floats, scores + part * lanes);
                totals[part] = hn::Add(totals[part], weights);
            }
        }
        HWY_UNROLL(4)
        for (int part = 0; part < vectors; ++part) hn::Store(totals[part], floats, totals_ + part * lanes);
    }

    const Head& head_;
    std::span<const Query> queries_;
    int64_t rowWidth_;
    int64_t earliest_ = std::numeric_limits<int64_t>::max();
    int64_t latest_ = 0;
    /// Each of these has rows with one lane for each query.
    float* numbers_;
    float* sums_;
    float* scores_;
    float* positions_;
    float* largest_;
    float* totals_;
    float* shrinking_;
    /// A tile's keys, and then its values.
    float* rows_;
};

/// The dot products of a query with as many rows as a vector has lanes.
HWY_INLINE Vector dotsWith(const float* query, const float* rows, int64_t width) {
    Vector sums[lanes];
    HWY_UNROLL(16)
    for (Vector& sum : sums) sum = hn::Zero(floats);
    for (int64_t at = 0; at < width; at += lanes) {
        const Vector numbers = load(query + at);
        HWY_UNROLL(16)
        for (int row = 0; row < lanes; ++row)
            sums[row] = hn::MulAdd(numbers, load(rows + row * width + at), sums[row]);
    }
#if HWY_TARGET != HWY_SCALAR
    // Each round adds neighbouring lanes, and so packs two vectors into one.
    HWY_UNROLL(4)
    for (int64_t count = lanes / 2; count > 0; count /= 2) {
        HWY_UNROLL(8)
        for (int64_t i = 0; i < count; ++i)
            sums[i] = hn::Add(hn::ConcatEven(floats, sums[2 * i + 1], sums[2 * i]),
                              hn::ConcatOdd(floats, sums[2 * i + 1], sums[2 * i]));
    }
#endif
    return sums[0];
}

/// Adds each row times its weight to that many vectors of `out`.
template <int Vectors>
HWY_INLINE void addWeighted(const float* rows, int64_t width, const float* weights, int64_t count,
                            float* out) {
    Vector sums[Vectors];
    HWY_UNROLL(8)
    for (int part = 0; part < Vectors; ++part) sums[part] = load(out + part * lanes);
    for (int64_t row = 0; row < count; ++row) {
        const Vector weight = hn::Set(floats, weights[row]);
        HWY_UNROLL(8)
        for (int part = 0; part < Vectors; ++part)
            sums[part] = hn::MulAdd(weight, load(rows + row * width + part * lanes), sums[part]);
    }
    HWY_UNROLL(8)
    for (int part = 0; part < Vectors; ++part) hn::Store(sums[part], floats, out + part * lanes);
}

/// Turns one query's scores for a segment into weights, and notes their unit and their sum.
void weighSegment(const Head& head, KeyRange keys, const Query& query, float* scores) {
    const int64_t count = keys.end - keys.first;
    for (int64_t at = 0; head.cap > 0 && at < count; at += lanes)
        hn::Store(capped(load(scores + at), head.cap), floats, scores + at);
    for (int64_t key = 0; query.bias != nullptr && key < count; ++key)
        scores[key] += toBinary * query.bias[keys.first + key];
    for (int64_t key = keys.first; head.isReal != nullptr && key < keys.end; ++key) {
        const bool isItself = head.isCausal && key == query.position;
        if (!head.isReal[key] && !isItself) scores[key - keys.first] = unseen;
    }
    std::fill(scores + count, scores + inWholeVectors(count), unseen);

    Vector largest = hn::Set(floats, std::numeric_limits<float>::lowest());
    for (int64_t at = 0; at < count; at += lanes) largest = hn::Max(load(scores + at), largest);
    largest = hn::MaxOfLanes(floats, largest);
    Vector totals = hn::Zero(floats);
    for (int64_t at = 0; at < count; at += lanes) {
        const Vector weights = twoToThe(hn::Sub(load(scores + at), largest));
        hn::Store(weights, floats, scores + at);
        totals = hn::Add(totals, weights);
    }
    query.numbers[head.size] = hn::GetLane(largest);
    query.numbers[head.size + 1] = sumOf(totals);
}

void attendToSegmentHere(const Head& head, KeyRange keys, std::span<const Query> queries) {
    constexpr int64_t tileKeys = 16;
    const int64_t width = inWholeVectors(head.size);
    const int64_t count = std::ssize(queries);
    float* const rows = scratchOf(tileKeys * width + count * (width + keysInSegment));
    // These hold the queries, and later their sums.
    float* const vectors = rows + tileKeys * width;
    float* const scores = vectors + count * width;
    std::fill(rows, scores, 0.0F);
    for (int64_t query = 0; query < count; ++query) {
        for (int64_t at = 0; at < head.size; ++at)
            vectors[query * width + at] = queries[query].numbers[at] * (head.scale * toBinary);
    }
    for (int64_t first = keys.first; first < keys.end; first += lanes) {
        widenRows(head.keys, head.size, {first, std::min(first + lanes, keys.end)}, rows);
        for (int64_t query = 0; query < count; ++query)
            hn::Store(dotsWith(vectors + query * width, rows, width), floats,
                      scores + query * keysInSegment + first - keys.first);
    }
    for (int64_t query = 0; query < count; ++query)
        weighSegment(head, keys, queries[query], scores + query * keysInSegment);

    std::fill(vectors, scores, 0.0F);
    const int64_t valueWidth = inWholeVectors(head.valueSize);
    for (int64_t first = keys.first; first < keys.end; first += tileKeys) {
        const int64_t tile = std::min(tileKeys, keys.end - first);
        widenRows(head.values, head.size, {first, first + tile}, rows);
        for (int64_t query = 0; query < count; ++query) {
            const float* weights = scores + query * keysInSegment + first - keys.first;
            float* sums = vectors + query * width;
            int64_t at = 0;
            for (; at + 8 * lanes <= valueWidth; at += 8 * lanes)
                addWeighted<8>(rows + at, width, weights, tile, sums + at);
            for (; at + 4 * lanes <= valueWidth; at += 4 * lanes)
                addWeighted<4>(rows + at, width, weights, tile, sums + at);
            for (; at < valueWidth; at += lanes) addWeighted<1>(rows + at, width, weights, tile, sums + at);
        }
    }
    for (int64_t query = 0; query < count; ++query)
        std::copy_n(vectors + query * width, head.size, queries[query].numbers);
}

int64_t queriesAtOnceHere() {
    return QueryPanel::width;
}

void attendManyHere(const Head& head, KeyRange keys, std::span<const Query> queries) {
    QueryPanel(head, queries).attendTo(keys);
}

}  // namespace
}  // namespace layerlane::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace layerlane::simd {

HWY_EXPORT(queriesAtOnceHere);
HWY_EXPORT(attendManyHere);
HWY_EXPORT(attendToSegmentHere);

int64_t queriesAtOnce() {
    return HWY_DYNAMIC_DISPATCH(queriesAtOnceHere)();
}

void attendMany(const Head& head, KeyRange keys, std::span<const Query> queries) {
    HWY_DYNAMIC_DISPATCH(attendManyHere)(head, keys, queries);
}

void attendToSegment(const Head& head, KeyRange keys, std::span<const Query> queries) {
    HWY_DYNAMIC_DISPATCH(attendToSegmentHere)(head, keys, queries);
}

}  // namespace layerlane::simd
#endif
