#pragma once

#include <span>

#include "core/media/media.h"

namespace layerlane {

struct LogMelSettings {
    int64_t rate;
    /// In samples.
    int64_t window;
    int64_t hop;
    int64_t bins;
};

/// Whisper's spectrogram, as [bins, samples / hop]. There must be at least a window of samples.
Array logMelSpectrogram(std::span<const float> samples, const LogMelSettings& settings);

}  // namespace layerlane
