#pragma once

#include <cstdint>
#include <string>

#include "core/base/json_view.h"
#include "core/base/units.h"

namespace layerlane {

/// How fast a lane's hardware is.
struct Rates {
    /// Where the figures come from, from the least to the most reliable.
    enum class Source : uint8_t { Typical, Datasheet, Described, Measured, Refined };

    Source source = Source::Typical;
    /// The speed of reading the device's memory. For the disk, that of reading past the page cache.
    double bytesPerSecond = 1;
    /// The floating-point operations a second of a matrix product in float32, and of one in 16 bits.
    double operationsPerSecond = 1;
    double halfOperationsPerSecond = 1;
    /// The speed of copying from RAM to a GPU. For the disk, that of reading from the page cache.
    double copyBytesPerSecond = 1;
    /// The fixed time of one operator, however small its tensors. For a GPU, the host's time for one launch.
    /// For the disk, that of one read.
    double callSeconds = 0;
    /// Corrections from a real run, by which predicted computing times are multiplied: for the prompt, and
    /// for a generated token.
    double promptScale = 1;
    double tokenScale = 1;
    /// For the disk: the seconds lost for each second in which reading overlaps the CPU's computing.
    double contention = 0;
    /// For the disk: the fraction of `bytesPerSecond` that it reaches with a ring of `shallowRing` bytes.
    double shallowShare = 1;
    /// For a GPU: the fraction of its 16-bit rate that it reaches in bfloat16, for which cards before Ampere
    /// have no tensor cores.
    double bfloat16Share = 1;
    /// For a described GPU: how fast llama.cpp reads weights on it. It is 0 where no published figures say.
    double llamaCppBytesPerSecond = 0;

    /// The size of a ring with room for two reads at once, and of one with which a disk reaches its full
    /// rate.
    static constexpr int64_t shallowRing = 9 * mebibyte;
    static constexpr int64_t deepRing = 32 * mebibyte;

    /// Rates for hardware that has not been measured: a desktop with dual-channel memory, a mid-range card
    /// and an NVMe drive.
    static Rates typicalCpu() { return {Source::Typical, 30e9, 300e9, 300e9, 1, 9e-6}; }
    static Rates typicalGpu() { return {Source::Typical, 400e9, 12e12, 30e12, 12e9, 7e-6}; }
    static Rates typicalDisk() { return {Source::Typical, 2e9, 1, 1, 8e9, 100e-6, 1, 1, 0.1, 0.8}; }

    /// The disk's bytes a second with a ring of `ring` bytes, interpolated between those two sizes.
    double readingRate(int64_t ring) const;

    /// "typical", "datasheet", "described", "measured" or "refined".
    std::string sourceName() const;

    Json toJson() const;
    static Rates fromJson(const JsonView& view);
};

/// Reads a rate from JSON. Times are divided by it, so this throws InputError unless it is a positive number
/// of a sane size.
double readRate(const JsonView& view);
/// Reads what Rates::sourceName() gives. Throws InputError.
Rates::Source readRateSource(const JsonView& view);

}  // namespace layerlane
