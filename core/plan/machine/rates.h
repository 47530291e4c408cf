#pragma once

#include <cstdint>
#include <string>

#include "core/base/json_view.h"
#include "core/base/units.h"

namespace layerlane {

/// How fast a lane's hardware is.
struct Rates {
    /// From the least to the most trustworthy.
    enum class Source : uint8_t { Typical, Datasheet, Described, Measured, Refined };

    Source source = Source::Typical;
    /// Of reading its memory; for the disk, of reading past the page cache.
    double bytesPerSecond = 1;
    /// Of a matrix product in float32, and in 16 bits.
    double operationsPerSecond = 1;
    double halfOperationsPerSecond = 1;
    /// Of copying from RAM to a GPU; for the disk, of reading what the page cache holds.
    double copyBytesPerSecond = 1;
    /// What an operator takes however small its tensors; for the disk, a read however short.
    double callSeconds = 0;
    /// What a run has shown computing to take, as a multiple of what the rates give.
    double promptScale = 1;
    double tokenScale = 1;
    /// Of the disk: the seconds lost for each second of reading that overlaps the CPU's computing.
    double contention = 0;
    /// Of the disk: the share of its rate that it reaches with a ring of `shallowRing` bytes.
    double shallowShare = 1;
    /// Of a GPU: the share of its 16-bit rate that it reaches in bfloat16, for which cards before Ampere have
    /// no tensor cores.
    double bfloat16Share = 1;

    /// Rings with room for two reads at once, and for as many as a disk has use for.
    static constexpr int64_t shallowRing = 9 * mebibyte;
    static constexpr int64_t deepRing = 32 * mebibyte;

    /// A desktop with dual-channel memory, a mid-range card and an NVMe drive.
    static Rates typicalCpu() { return {Source::Typical, 30e9, 300e9, 300e9, 1, 9e-6}; }
    static Rates typicalGpu() { return {Source::Typical, 400e9, 12e12, 30e12, 12e9, 5e-6}; }
    static Rates typicalDisk() { return {Source::Typical, 2e9, 1, 1, 8e9, 100e-6, 1, 1, 0.1, 0.8}; }

    double readingRate(int64_t ring) const;

    /// "typical", "datasheet", "described", "measured" or "refined".
    std::string sourceName() const;

    Json toJson() const;
    static Rates fromJson(const JsonView& view);
};

/// A figure that times are divided by.
double readRate(const JsonView& view);

}  // namespace layerlane
