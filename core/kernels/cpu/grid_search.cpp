// Highway includes this file once for each instruction set.

#include "core/kernels/cpu/grid_search.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/cpu/grid_search.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which sets the target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace layerlane::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, batchGroups>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr auto lanes = static_cast<int>(hn::MaxLanes(floats));

/// Far below the smallest step that a float16 can hold.
constexpr float negligible = 1e-12F;

HWY_INLINE Vector all(float value) {
    return hn::Set(floats, value);
}

HWY_INLINE Vector load(const EachGroup& from, int first) {
    return hn::LoadU(floats, from.data() + first);
}

HWY_INLINE void store(Vector vector, EachGroup& to, int first) {
    hn::StoreU(vector, floats, to.data() + first);
}

/// 1 / x, or 0 where x is negligible.
HWY_INLINE Vector inverse(Vector x) {
    return hn::IfThenElseZero(hn::Gt(hn::Abs(x), all(negligible)), hn::Div(all(1), x));
}

/// Finds the nearest level on one grid in each lane.
struct Rounder {
    HWY_INLINE Rounder(Vector step, Vector base, Levels levels)
        : factor(inverse(step)),
          shift(hn::Neg(hn::Mul(base, factor))),
          lowest(all(levels.lowest)),
          highest(all(levels.highest)) {}

    HWY_INLINE Vector operator()(Vector weight) const {
        return hn::Round(hn::Min(hn::Max(hn::MulAdd(weight, factor, shift), lowest), highest));
    }

    Vector factor, shift, lowest, highest;
};

/// Sums over a group of its levels q and its weights x, with each term multiplied by its importance.
struct Sums {
    Vector q, qq, qx;
};

HWY_INLINE Sums sumsOn(const GroupBatch& batch, int first, const Rounder& nearest) {
    Sums sums{all(0), all(0), all(0)};
    for (int i = 0; i < batch.size; ++i) {
        const Vector weight = load(batch.values[i], first);
        const Vector level = nearest(weight);
        const Vector counted = hn::Mul(level, load(batch.importance[i], first));
        sums.q = hn::Add(sums.q, counted);
        sums.qq = hn::MulAdd(counted, level, sums.qq);
        sums.qx = hn::MulAdd(counted, weight, sums.qx);
    }
    return sums;
}

/// The best grid so far in each lane. Its gain is how much less error it has than a grid of zeros.
struct BestGrid {
    HWY_INLINE void offer(Vector newStep, Vector newBase, Vector newGain) {
        const auto better = hn::Gt(newGain, gain);
        step = hn::IfThenElse(better, newStep, step);
        base = hn::IfThenElse(better, newBase, base);
        gain = hn::IfThenElse(better, newGain, gain);
    }

    Vector step, base, gain;
};

/// How much an error matters in a weight that is `relative` times its group's root mean square. Two kinds
/// matter more than the rest: outliers, and weights near zero, which tend to meet the largest inputs. The
/// numbers were fitted to the Fisher information of SmolLM2-135M, and checked on SmolLM2-1.7B.
HWY_INLINE Vector importanceOf(Vector relative) {
    const Vector nearZero = hn::Max(hn::NegMulAdd(relative, all(6), all(3)), all(0));
    Vector outlier = hn::Mul(relative, all(1 / 2.9F));
    for (int squarings = 0; squarings < 3; ++squarings) outlier = hn::Mul(outlier, outlier);
    return hn::Add(hn::Add(nearZero, outlier), all(1));
}

void describeGroupsHere(GroupBatch& batch) {
    for (int first = 0; first < batchGroups; first += lanes) {
        Vector least = load(batch.values[0], first);
        Vector greatest = least;
        Vector squares = all(0);
        for (int i = 0; i < batch.size; ++i) {
            const Vector weight = load(batch.values[i], first);
            least = hn::Min(least, weight);
            greatest = hn::Max(greatest, weight);
            squares = hn::MulAdd(weight, weight, squares);
        }
        store(least, batch.least, first);
        store(greatest, batch.greatest, first);
        store(squares, batch.sumOfSquares, first);

        const Vector perTypical = inverse(hn::Sqrt(hn::Div(squares, all(static_cast<float>(batch.size)))));
        for (int i = 0; i < batch.size; ++i) {
            const Vector relative = hn::Mul(hn::Abs(load(batch.values[i], first)), perTypical);
            store(importanceOf(relative), batch.importance[i], first);
        }
    }
}

// Both searches try a few grids that reach a little more or less far than the weights do. Each gives every
// weight a level, and least squares then gives the best grid for those levels.

void searchStepsHere(const GroupBatch& batch, Levels levels, Grids& grids) {
    for (int first = 0; first < batchGroups; first += lanes) {
        const Vector least = load(batch.least, first);
        const Vector greatest = load(batch.greatest, first);
        const Vector peak = hn::IfThenElse(hn::Gt(greatest, hn::Neg(least)), greatest, least);
        BestGrid best{all(0), all(0), all(0)};
        for (const float beyond : {0.5F, 0.0F, -0.5F, -1.0F, -1.5F, -2.0F, -2.5F, -3.0F}) {
            const Vector tried = hn::Div(peak, all(levels.lowest - beyond));
            const Sums sums = sumsOn(batch, first, Rounder(tried, all(0), levels));
            const Vector step = hn::Mul(sums.qx, inverse(sums.qq));
            best.offer(step, all(0), hn::Mul(step, sums.qx));
        }
        store(best.step, grids.step, first);
    }
}

void searchStepsAndBasesHere(const GroupBatch& batch, Levels levels, bool reachZero, Grids& grids) {
    for (int first = 0; first < batchGroups; first += lanes) {
        Vector total = all(0);
        Vector sum = all(0);
        for (int i = 0; i < batch.size; ++i) {
            total = hn::Add(total, load(batch.importance[i], first));
            sum = hn::MulAdd(load(batch.importance[i], first), load(batch.values[i], first), sum);
        }
        const Vector perTotal = inverse(total);
        const Vector mean = hn::Mul(sum, perTotal);
        const Vector least = reachZero ? hn::Min(load(batch.least, first), all(0)) : load(batch.least, first);
        const Vector range = hn::Sub(load(batch.greatest, first), least);

        BestGrid best{hn::Div(range, all(levels.highest)), least, all(0)};
        const auto tryGrid = [&](Vector triedStep, Vector triedBase) HWY_ATTR {
            const Sums sums = sumsOn(batch, first, Rounder(triedStep, triedBase, levels));
            const Vector meanLevel = hn::Mul(sums.q, perTotal);
            const Vector spread = hn::NegMulAdd(meanLevel, sums.q, sums.qq);
            const Vector covariance = hn::NegMulAdd(meanLevel, sum, sums.qx);
            const Vector step = hn::Mul(covariance, inverse(spread));
            const Vector base = hn::NegMulAdd(step, meanLevel, mean);
            // With all weights on one level, the spread is only a rounding error.
            auto usable = hn::Gt(spread, all(0.25F));
            if (reachZero) usable = hn::And(usable, hn::Le(base, all(0)));
            best.offer(step, base, hn::IfThenElseZero(usable, hn::Mul(step, covariance)));
        };
        // How many steps the weights stick out below the grid, and above it.
        for (const float below : {-0.3F, 0.1F, 0.5F}) {
            for (const float above : {-0.3F, 0.1F, 0.5F}) {
                const Vector step = hn::Div(range, all(levels.highest + below + above));
                tryGrid(step, hn::MulAdd(step, all(below), least));
            }
        }
        tryGrid(best.step, best.base);
        store(best.step, grids.step, first);
        store(best.base, grids.base, first);
    }
}

void gridErrorsHere(const GroupBatch& batch, const Grids& grids, Levels levels, EachGroup& errors) {
    for (int first = 0; first < batchGroups; first += lanes) {
        const Vector step = load(grids.step, first);
        const Vector base = load(grids.base, first);
        const Rounder nearest(step, base, levels);
        Vector sum = all(0);
        for (int i = 0; i < batch.size; ++i) {
            const Vector weight = load(batch.values[i], first);
            const Vector error = hn::Sub(hn::MulAdd(nearest(weight), step, base), weight);
            sum = hn::MulAdd(hn::Mul(error, error), load(batch.importance[i], first), sum);
        }
        store(sum, errors, first);
    }
}

void largestMagnitudesHere(const float* weights, int groups, int groupSize, EachGroup& largest) {
    // Compared as integers, NaNs are larger than every number, and so are not lost.
    const hn::RebindToSigned<Floats> integers;
    for (int group = 0; group < groups; ++group) {
        auto bits = hn::Zero(integers);
        for (int i = 0; i < groupSize; i += lanes)
            bits = hn::Max(
                bits,
                hn::BitCast(integers, hn::Abs(hn::LoadU(floats, weights + int64_t{group} * groupSize + i))));
        largest[group] = hn::GetLane(hn::BitCast(floats, hn::MaxOfLanes(integers, bits)));
    }
}

void nearestLevelsHere(const float* weights, int groups, int groupSize, const Grids& grids, Levels levels,
                       int8_t* out) {
    const hn::Rebind<int8_t, Floats> bytes;
    for (int group = 0; group < groups; ++group) {
        const Rounder nearest(all(grids.step[group]), all(grids.base[group]), levels);
        for (int i = group * groupSize; i < (group + 1) * groupSize; i += lanes) {
            const auto level = hn::NearestInt(nearest(hn::LoadU(floats, weights + i)));
            hn::StoreU(hn::DemoteTo(bytes, level), bytes, out + i);
        }
    }
}

}  // namespace
}  // namespace layerlane::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerlane::simd {

HWY_EXPORT(describeGroupsHere);
HWY_EXPORT(searchStepsHere);
HWY_EXPORT(searchStepsAndBasesHere);
HWY_EXPORT(gridErrorsHere);
HWY_EXPORT(largestMagnitudesHere);
HWY_EXPORT(nearestLevelsHere);

GroupBatch::GroupBatch(const float* weights, int groups, int groupSize) : size(groupSize) {
    if (groups < batchGroups) values = {};
    for (int group = 0; group < groups; ++group)
        for (int i = 0; i < size; i += 4, weights += 4)
            for (int j = 0; j < 4; ++j) values[i + j][group] = weights[j];
    HWY_DYNAMIC_DISPATCH(describeGroupsHere)(*this);
}

Grids searchSteps(const GroupBatch& batch, Levels levels) {
    Grids grids;
    HWY_DYNAMIC_DISPATCH(searchStepsHere)(batch, levels, grids);
    return grids;
}

Grids searchStepsAndBases(const GroupBatch& batch, Levels levels, bool reachZero) {
    Grids grids;
    HWY_DYNAMIC_DISPATCH(searchStepsAndBasesHere)(batch, levels, reachZero, grids);
    return grids;
}

EachGroup gridErrors(const GroupBatch& batch, const Grids& grids, Levels levels) {
    EachGroup errors;
    HWY_DYNAMIC_DISPATCH(gridErrorsHere)(batch, grids, levels, errors);
    return errors;
}

EachGroup largestMagnitudes(const float* weights, int groups, int groupSize) {
    EachGroup largest{};
    HWY_DYNAMIC_DISPATCH(largestMagnitudesHere)(weights, groups, groupSize, largest);
    return largest;
}

void nearestLevels(const float* weights, int groups, int groupSize, const Grids& grids, Levels levels,
                   int8_t* out) {
    HWY_DYNAMIC_DISPATCH(nearestLevelsHere)(weights, groups, groupSize, grids, levels, out);
}

}  // namespace layerlane::simd
#endif
