#pragma once

#include <cstdint>
#include <string>

#include "core/base/json_view.h"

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

    /// A desktop with dual-channel memory, a mid-range card and an NVMe drive.
    static Rates typicalCpu() { return {Source::Typical, 30e9, 300e9, 300e9, 1, 9e-6}; }
    static Rates typicalGpu() { return {Source::Typical, 400e9, 12e12, 30e12, 12e9, 5e-6}; }
    static Rates typicalDisk() { return {Source::Typical, 2e9, 1, 1, 8e9, 100e-6}; }

    /// "typical", "datasheet", "described", "measured" or "refined".
    std::string sourceName() const;

    Json toJson() const;
    static Rates fromJson(const JsonView& view);
};

/// A figure that times are divided by.
double readRate(const JsonView& view);

}  // namespace layerlane
