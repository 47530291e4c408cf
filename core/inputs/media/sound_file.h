#pragma once

#include <filesystem>
#include <memory>

#include "core/inputs/media/media.h"

namespace layerlane {

constexpr int64_t lowestSampleRate = 1000;
constexpr int64_t highestSampleRate = 768'000;

/// A WAV or other file that libsndfile reads, a piece at a time. Its channels are averaged, and it is
/// resampled with soxr's high quality, as transformers' load_audio does.
class SoundStream {
public:
    SoundStream(const std::filesystem::path& path, int64_t rate);
    ~SoundStream();
    SoundStream(SoundStream&&) noexcept;
    SoundStream& operator=(SoundStream&&) noexcept;

    /// The next samples. There are fewer than `count` only at the end of the file.
    std::vector<float> read(int64_t count);

private:
    class Source;

    std::unique_ptr<Source> source_;
};

/// The same resampling, for a sound that is in memory.
Sound resampled(const Sound& sound, int64_t rate);

}  // namespace layerlane
