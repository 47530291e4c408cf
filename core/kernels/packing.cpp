#include "core/kernels/packing.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "core/kernels/cpu/packed_loops.h"
#include "core/kernels/cpu/threads.h"

namespace layerlane {
namespace {

/// Fills a row's table with the eight highest magnitudes that a high byte of the row can have, in both signs.
/// That suits nearly all rows, and is quick to find.
void tableFromLargest(std::span<const uint16_t> weights, uint8_t* table) {
    int16_t largest = 0;
    // In runs of a fixed length, which compilers turn into vector instructions.
    for (size_t first = 0; first < weights.size(); first += codec::packedBlockWeights) {
        for (size_t at = 0; at < codec::packedBlockWeights; ++at)
            largest = std::max(largest, static_cast<int16_t>(weights[first + at] & 0x7fff));
    }
    const int top = std::max(largest >> 8, 7);
    for (int index = 0; index < codec::packedTableSize; ++index)
        table[index] = static_cast<uint8_t>((top - index / 2) | index % 2 << 7);
}

/// Fills it with the row's commonest high bytes, which leaves the fewest exceptions.
void tableFromCounts(std::span<const uint16_t> weights, uint8_t* table) {
    // Each byte's count, with the byte itself below it.
    std::array<uint64_t, 256> tallies;
    for (size_t byte = 0; byte < tallies.size(); ++byte) tallies[byte] = byte;
    for (const uint16_t weight : weights) tallies[weight >> 8] += 256;
    std::ranges::nth_element(tallies, tallies.begin() + codec::packedTableSize, std::greater());
    std::ranges::transform(std::span(tallies).first(codec::packedTableSize), table,
                           [](uint64_t tally) { return static_cast<uint8_t>(tally); });
}

}  // namespace

Packer::Packer(int64_t outputs, int64_t inputs)
    : inputs_(inputs),
      room_(packedExceptionRoom(outputs * inputs)),
      exceptions_(at::zeros({4 * room_}, at::kByte)) {}

bool Packer::add(const at::Tensor& slice, const at::Tensor& target) {
    const at::Tensor rows = slice.to(at::kBFloat16).contiguous();
    const auto* const weights = static_cast<const uint16_t*>(rows.const_data_ptr());
    auto* const packed = static_cast<uint8_t*>(target.data_ptr());
    shareOut(rows.size(0), 16, 4 * rows.numel(), [&](int64_t first, int64_t count) {
        for (int64_t row = first; row < first + count; ++row)
            packRow(weights + row * inputs_, packed + row * packedRowBytes(inputs_));
    });
    return taken_ <= room_;
}

void Packer::packRow(const uint16_t* weights, uint8_t* row) {
    thread_local std::vector<uint32_t> own;
    own.resize(static_cast<size_t>(inputs_));
    const auto packWith = [&](auto chooseTable) {
        chooseTable({weights, own.size()}, row);
        return simd::packBlocks(weights, inputs_, row, row + packedHeaderBytes, own.data());
    };
    int64_t count = packWith(&tableFromLargest);
    // Each exception slows the product down, so a row may have only a part of its share of the room.
    if (count > inputs_ / 2048) count = packWith(&tableFromCounts);

    const int64_t first = taken_.fetch_add(count);
    if (first + count > room_) return;
    const std::array place{static_cast<uint32_t>(first), static_cast<uint32_t>(count)};
    std::memcpy(row + codec::packedTableSize, place.data(), sizeof(place));
    std::memcpy(static_cast<uint32_t*>(exceptions_.data_ptr()) + first, own.data(), count * sizeof(uint32_t));
}

}  // namespace layerlane
