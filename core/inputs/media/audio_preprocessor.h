#pragma once

#include <filesystem>

#include "core/base/json_view.h"
#include "core/inputs/media/log_mel.h"
#include "core/inputs/media/recording.h"

namespace layerlane {

/// What a model's config says that it takes. Whisper's frames are twice its max_source_positions.
struct AudioInputShape {
    int64_t melBins = 80;
    int64_t frames = 3000;
};

struct AudioFeatures {
    /// [mel bins, frames].
    Array array;
    /// How much of the sound they cover.
    double seconds = 0;
    /// Whether the sound went on after that.
    bool wasCut = false;
};

/// Turns sound into input features, as transformers' Whisper feature extractor does.
class AudioPreprocessor {
public:
    /// What `settings` leave out is Whisper's default, but for the shape, which is the model's. Throws
    /// InputError if they give another shape.
    AudioPreprocessor(const JsonView& settings, AudioInputShape model);
    static AudioPreprocessor fromFolder(const std::filesystem::path& folder, AudioInputShape model);

    AudioFeatures process(const Sound& sound) const;
    AudioFeatures processFile(const std::filesystem::path& path) const;
    /// For a file whose features were cut: the whole of it, to be heard a window at a time.
    Recording measure(const std::filesystem::path& path) const;
    /// Of a short tune that needs no file.
    AudioFeatures sample() const;

private:
    LogMelSettings spectrogram_;
    int64_t chunkSamples_ = 0;
    float padding_;
};

}  // namespace layerlane
