#pragma once

#include <array>
#include <cstdint>

// Quantising replaces each weight of a small group by the nearest of some evenly spaced numbers: the group's
// grid. These are the inner loops that look for good grids. Each group has a vector lane to itself, so the
// answer does not depend on the vectors' width, or on which groups are searched together.
namespace layerlane::simd {

constexpr int batchGroups = 16;
constexpr int largestGroup = 32;
using EachGroup = std::array<float, batchGroups>;

/// The whole numbers that may be stored for a weight.
struct Levels {
    float lowest;
    float highest;
};

/// Level q of group g stands for base[g] + q × step[g].
struct Grids {
    EachGroup step{};
    EachGroup base{};
};

/// Up to `batchGroups` consecutive groups, transposed. Missing groups hold zeros.
struct GroupBatch {
    GroupBatch(const float* weights, int groups, int groupSize);

    int size;
    alignas(64) std::array<EachGroup, largestGroup> values;
    /// How much each weight's squared error counts.
    std::array<EachGroup, largestGroup> importance;
    EachGroup least;
    EachGroup greatest;
    /// Not finite if one of the group's weights is not.
    EachGroup sumOfSquares;
};

/// Good grids whose base is 0. A step is negative if that puts the largest weight on the longer side.
Grids searchSteps(const GroupBatch& batch, Levels levels);
/// Good grids for levels that start at 0. With `reachZero`, no base is above 0.
Grids searchStepsAndBases(const GroupBatch& batch, Levels levels, bool reachZero);
/// The sum of each group's squared errors on these grids, each multiplied by its importance.
EachGroup gridErrors(const GroupBatch& batch, const Grids& grids, Levels levels);

/// The largest magnitude in each of `groups` consecutive groups. Not finite if one of its weights is not.
EachGroup largestMagnitudes(const float* weights, int groups, int groupSize);
/// Writes the nearest level of each weight of `groups` consecutive groups.
void nearestLevels(const float* weights, int groups, int groupSize, const Grids& grids, Levels levels,
                   int8_t* out);

}  // namespace layerlane::simd
