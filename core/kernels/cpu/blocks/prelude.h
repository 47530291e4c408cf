#pragma once

// What the loops of this folder need from elsewhere. It is included before an instruction set is switched on,
// so that no function which other files share is compiled for that set.

#include <hwy/base.h>
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/encoding_costs.h"
#include "core/kernels/codecs/decoding.h"
#include "core/kernels/cpu/blocks/block_kernels.h"
#include "core/kernels/cpu/blocks/codec_list.h"

namespace layerlane::blocks {

using codec::Byte;

/// Where a run of 32 fields lies in a block: one in each of the 32 bytes from `offset`, `shift` bits above
/// where it is wanted.
struct Place {
    int offset;
    int shift;
};

/// How large a type's codes are, which decides how AVX2 can multiply them without overflowing 16 bits.
enum class Range : uint8_t { UpTo32, UpTo128, Signed };

/// The loops take a part of a row at a time: as many groups of 16 weights as a vector has 32-bit lanes. Its
/// codes fill four vectors, which are rearranged so that each group lies in the same lane of all four. This
/// is the group in a lane.
constexpr int groupInLane(int lanes, int lane) {
    return lane % 4 * (lanes / 4) + lane / 4;
}

constexpr int laneOfGroup(int lanes, int group) {
    return group % (lanes / 4) * 4 + group / (lanes / 4);
}

/// For each lane, `first` plus the number of its scale in the span, if so many groups share one.
template <typename Number, int lanes>
constexpr std::array<Number, 16> scaleNumbers(int part, int groupsEach, int first) {
    std::array<Number, 16> numbers{};
    for (int lane = 0; lane < lanes; ++lane)
        numbers.at(lane) =
            static_cast<Number>(first + (part * lanes + groupInLane(lanes, lane)) / groupsEach);
    return numbers;
}

}  // namespace layerlane::blocks
