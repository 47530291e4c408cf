#pragma once

#include <span>

#include "core/inputs/media/media.h"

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

/// Its two halves, for a sound that is taken in parts: the logarithms of the energies, and their scaling by
/// the highest in the whole sound.
Array logMelEnergies(std::span<const float> samples, const LogMelSettings& settings);
void scaleEnergies(Array& energies, float loudest);

}  // namespace layerlane
