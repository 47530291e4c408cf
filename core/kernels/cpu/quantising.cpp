#include "core/kernels/cpu/quantising.h"

#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/base/error.h"
#include "core/kernels/cpu/grid_search.h"

namespace layerlane {
namespace {

using simd::batchGroups;
using simd::EachGroup;
using simd::Grids;
using simd::GroupBatch;

constexpr float spoiltScale = std::numeric_limits<float>::quiet_NaN();

/// The nearest float16, or NaN if there is no finite one.
float nearestHalf(float value) {
    const float half = c10::Half(value);
    return std::isfinite(half) ? half : spoiltScale;
}

/// Rounds away from zero, so that the scale still reaches the largest weight where float16 is coarse.
float coveringHalf(float value) {
    c10::Half half(value);
    if (std::abs(static_cast<float>(half)) < std::abs(value)) ++half.x;
    return std::isfinite(static_cast<float>(half)) ? static_cast<float>(half) : spoiltScale;
}

/// As nearestHalf(), unless the scale is so small that float16 has few digits left for it.
float scaleAsHalf(float value) {
    return std::abs(value) < 0x1p-16F ? coveringHalf(value) : nearestHalf(value);
}

/// The whole number at or below `value`, kept between the two limits. NaN gives the lower one.
int floorWithin(float value, int lowest, int highest) {
    const float above = value - static_cast<float>(lowest);
    return above > 0 ? lowest + static_cast<int>(std::min(above, static_cast<float>(highest - lowest)))
                     : lowest;
}

/// Writes the fields of blocks one after another.
class BlockWriter {
public:
    explicit BlockWriter(std::byte* start) : next_(start) {}

    void half(float value) {
        const uint16_t bits = c10::Half(value).x;
        bytes<2>([bits](int i) { return bits >> 8 * i; });
    }

    /// Writes the low 8 bits of byteAt(i), for each i below Count.
    template <int Count, typename ByteAt>
    void bytes(ByteAt byteAt) {
        std::array<uint8_t, Count> field;
        for (int i = 0; i < Count; ++i) field[i] = static_cast<uint8_t>(byteAt(i));
        std::memcpy(next_, field.data(), Count);
        next_ += Count;
    }

private:
    std::byte* next_;
};

/// The level of every weight in a batch.
struct BatchLevels {
    BatchLevels(const float* weights, int groups, int groupSize, const Grids& grids, simd::Levels levels) {
        simd::nearestLevels(weights, groups, groupSize, grids, levels, all.data());
    }
    const int8_t* from(int weight) const { return all.data() + weight; }

    std::array<int8_t, size_t{batchGroups} * simd::largestGroup> all;
};

/// The K types store a group's step and base as small multiples of two units that its block shares. This
/// keeps, for each group, the multiples that have had the least error.
class BestMultiples {
public:
    using Multiples = std::array<int, batchGroups>;

    BestMultiples(const GroupBatch& batch, simd::Levels levels, const Grids& units)
        : batch_(batch), levels_(levels), units_(units) {
        errors_.fill(std::numeric_limits<float>::infinity());
    }

    void offer(const Multiples& steps, const Multiples& bases) {
        const EachGroup errors = simd::gridErrors(batch_, gridsOf(steps, bases), levels_);
        for (int g = 0; g < batchGroups; ++g) {
            // A mask, because a branch here would be mispredicted half of the time.
            const int better = -static_cast<int>(errors[g] < errors_[g]);
            steps_[g] += (steps[g] - steps_[g]) & better;
            bases_[g] += (bases[g] - bases_[g]) & better;
            errors_[g] = std::min(errors_[g], errors[g]);
        }
    }

    const Multiples& steps() const { return steps_; }
    const Multiples& bases() const { return bases_; }
    Grids grids() const { return gridsOf(steps_, bases_); }

private:
    Grids gridsOf(const Multiples& steps, const Multiples& bases) const {
        Grids grids;
        for (int g = 0; g < batchGroups; ++g) {
            grids.step[g] = units_.step[g] * static_cast<float>(steps[g]);
            grids.base[g] = units_.base[g] * static_cast<float>(bases[g]);
        }
        return grids;
    }

    const GroupBatch& batch_;
    simd::Levels levels_;
    Grids units_;
    EachGroup errors_;
    Multiples steps_{};
    Multiples bases_{};
};

/// How many units make up `value`. 0 if the unit is.
float inUnits(float value, float unit) {
    return unit == 0 ? 0 : value / unit;
}

void writeQ8Batch(const float* weights, int groups, BlockWriter& out) {
    // The level -128 is left out, because kernels negate levels.
    const EachGroup largest = simd::largestMagnitudes(weights, groups, 32);
    Grids grids;
    for (int g = 0; g < groups; ++g) grids.step[g] = scaleAsHalf(largest[g] / 127);
    const BatchLevels levels(weights, groups, 32, grids, {-127, 127});
    for (int g = 0; g < groups; ++g) {
        out.half(grids.step[g]);
        out.bytes<32>([q = levels.from(32 * g)](int i) { return q[i]; });
    }
}

/// It does not search, since Q4_0 serves only for stand-ins, which are made anew each time a plan is loaded.
void writeQ4Batch(const float* weights, int groups, BlockWriter& out) {
    const EachGroup largest = simd::largestMagnitudes(weights, groups, 32);
    Grids grids;
    for (int g = 0; g < groups; ++g) grids.step[g] = scaleAsHalf(largest[g] / 7.9F);
    const BatchLevels levels(weights, groups, 32, grids, {-8, 7});
    for (int g = 0; g < groups; ++g) {
        out.half(grids.step[g]);
        out.bytes<16>([q = levels.from(32 * g)](int i) { return (q[i] + 8) | (q[i + 16] + 8) << 4; });
    }
}

/// Q5_1 has a base, and Q5_0 does not.
void writeQ5Batch(const float* weights, int groups, bool hasBase, BlockWriter& out) {
    const simd::Levels range = hasBase ? simd::Levels{0, 31} : simd::Levels{-16, 15};
    const GroupBatch batch(weights, groups, 32);
    Grids grids = hasBase ? simd::searchStepsAndBases(batch, range, false) : simd::searchSteps(batch, range);
    for (int g = 0; g < groups; ++g) {
        grids.step[g] = std::isfinite(batch.sumOfSquares[g]) ? scaleAsHalf(grids.step[g]) : spoiltScale;
        grids.base[g] = nearestHalf(grids.base[g]);
    }
    const BatchLevels levels(weights, groups, 32, grids, range);
    const int added = hasBase ? 0 : 16;
    for (int g = 0; g < groups; ++g) {
        const int8_t* q = levels.from(32 * g);
        out.half(grids.step[g]);
        if (hasBase) out.half(grids.base[g]);
        uint32_t fifthBits = 0;
        for (int i = 0; i < 32; ++i) fifthBits |= static_cast<uint32_t>((q[i] + added) >> 4 & 1) << i;
        out.bytes<4>([&](int i) { return fifthBits >> 8 * i; });
        out.bytes<16>([&](int i) { return (q[i] & 15) | (q[i + 16] & 15) << 4; });
    }
}

/// The units of Q4_K and Q5_K, whose blocks have 8 groups. The multiples go up to 63.
Grids unitsOfEightGroups(const GroupBatch& batch, const Grids& ideal) {
    Grids units;
    for (int first = 0; first < batchGroups; first += 8) {
        float step = 0;
        float depth = 0;
        bool finite = true;
        for (int g = first; g < first + 8; ++g) {
            step = std::max(step, ideal.step[g]);
            depth = std::max(depth, -ideal.base[g]);
            finite = finite && std::isfinite(batch.sumOfSquares[g]);
        }
        std::fill_n(&units.step[first], 8, finite ? scaleAsHalf(step / 63) : spoiltScale);
        std::fill_n(&units.base[first], 8, -scaleAsHalf(depth / 63));
    }
    return units;
}

/// Q4_K or Q5_K.
void writeKBatch(const float* weights, int groups, int bits, BlockWriter& out) {
    const simd::Levels range{0, static_cast<float>((1 << bits) - 1)};
    const GroupBatch batch(weights, groups, 32);
    const Grids ideal = simd::searchStepsAndBases(batch, range, true);
    const Grids units = unitsOfEightGroups(batch, ideal);

    // Try the multiples on either side of the ideal. The base follows the step, to keep the grid's middle.
    BestMultiples best(batch, range, units);
    for (const int stepUp : {0, 1}) {
        BestMultiples::Multiples steps;
        BestMultiples::Multiples bases;
        for (int g = 0; g < batchGroups; ++g) {
            steps[g] = floorWithin(inUnits(ideal.step[g], units.step[g]), 0, 62) + stepUp;
            const float lost = ideal.step[g] - units.step[g] * static_cast<float>(steps[g]);
            bases[g] = floorWithin(inUnits(ideal.base[g] + lost * range.highest / 2, units.base[g]), 0, 62);
        }
        best.offer(steps, bases);
        for (int& base : bases) ++base;
        best.offer(steps, bases);
    }

    const BatchLevels levels(weights, groups, 32, best.grids(), range);
    for (int first = 0; first < groups; first += 8) {
        out.half(units.step[first]);
        out.half(-units.base[first]);
        // The last four groups keep the top two bits of their multiples in the bytes of the first four.
        const int* steps = &best.steps()[first];
        const int* bases = &best.bases()[first];
        out.bytes<4>([&](int g) { return steps[g] | steps[g + 4] >> 4 << 6; });
        out.bytes<4>([&](int g) { return bases[g] | bases[g + 4] >> 4 << 6; });
        out.bytes<4>([&](int g) { return (steps[g + 4] & 15) | bases[g + 4] << 4; });
        const int8_t* q = levels.from(32 * first);
        if (bits == 5) {
            std::array<uint8_t, 32> fifthBits{};
            for (int g = 7; g >= 0; --g)
                for (int i = 0; i < 32; ++i)
                    fifthBits[i] = static_cast<uint8_t>(2 * fifthBits[i] + (q[32 * g + i] >> 4 & 1));
            out.bytes<32>([&](int i) { return fifthBits[i]; });
        }
        for (int at = 0; at < 256; at += 64)
            out.bytes<32>([&](int i) { return (q[at + i] & 15) | (q[at + i + 32] & 15) << 4; });
    }
}

/// One block of Q6_K, which has 16 groups of 16.
void writeQ6Block(const float* weights, BlockWriter& out) {
    constexpr simd::Levels range{-32, 31};
    const GroupBatch batch(weights, 16, 16);
    const EachGroup ideal = simd::searchSteps(batch, range).step;
    const float largest = std::ranges::max(ideal, {}, [](float step) { return std::abs(step); });
    const bool finite = std::ranges::all_of(batch.sumOfSquares, [](float sum) { return std::isfinite(sum); });
    const float unit = finite ? scaleAsHalf(largest / -128) : spoiltScale;

    Grids units;
    units.step.fill(unit);
    BestMultiples best(batch, range, units);
    BestMultiples::Multiples steps;
    for (int g = 0; g < 16; ++g) steps[g] = floorWithin(inUnits(ideal[g], unit), -128, 126);
    best.offer(steps, {});
    for (int& step : steps) ++step;
    best.offer(steps, {});

    const BatchLevels levels(weights, 16, 16, best.grids(), range);
    for (const int8_t* q : {levels.from(0), levels.from(128)})
        out.bytes<64>([&](int i) { return (q[i] & 15) | (q[i + 64] & 15) << 4; });
    for (const int8_t* q : {levels.from(0), levels.from(128)}) {
        const auto top = [&](int i) { return (q[i] + 32) >> 4 & 3; };
        out.bytes<32>([&](int i) { return top(i) | top(i + 32) << 2 | top(i + 64) << 4 | top(i + 96) << 6; });
    }
    out.bytes<16>([&](int g) { return best.steps()[g]; });
    out.half(unit);
}

}  // namespace

void quantiseRow(Codec codec, const float* weights, int64_t width, std::byte* blocks) {
    const int64_t groupSize = codec == Codec::Q6_K ? 16 : 32;
    BlockWriter out(blocks);
    for (int64_t at = 0; at < width; at += batchGroups * groupSize) {
        const auto groups = static_cast<int>(std::min<int64_t>(batchGroups, (width - at) / groupSize));
        switch (codec) {
        case Codec::Q8_0:
            writeQ8Batch(weights + at, groups, out);
            break;
        case Codec::Q4_0:
            writeQ4Batch(weights + at, groups, out);
            break;
        case Codec::Q6_K:
            writeQ6Block(weights + at, out);
            break;
        case Codec::Q5_K:
            writeKBatch(weights + at, groups, 5, out);
            break;
        case Codec::Q4_K:
            writeKBatch(weights + at, groups, 4, out);
            break;
        case Codec::Q5_1:
            writeQ5Batch(weights + at, groups, true, out);
            break;
        case Codec::Q5_0:
            writeQ5Batch(weights + at, groups, false, out);
            break;
        default:
            throw Error("There is no quantiser for this codec.");
        }
    }
}

}  // namespace layerlane
