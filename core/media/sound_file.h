#pragma once

#include <filesystem>

#include "core/media/media.h"

namespace layerlane {

constexpr int64_t lowestSampleRate = 1000;
constexpr int64_t highestSampleRate = 768'000;

/// The start of a WAV or other file that libsndfile reads, with its channels averaged.
Sound readSound(const std::filesystem::path& path, int64_t mostSeconds);

/// With soxr's high quality, as transformers' load_audio does.
Sound resampled(const Sound& sound, int64_t rate);

}  // namespace layerlane
