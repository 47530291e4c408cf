#pragma once

#include <filesystem>

#include "core/inputs/media/log_mel.h"
#include "core/inputs/media/sound_file.h"

namespace layerlane {

/// A sound file that is longer than a model hears at once. Its features are made a window at a time, so its
/// length costs no memory.
struct Recording {
    std::filesystem::path path;
    LogMelSettings spectrogram{};
    int64_t windowFrames = 0;
    /// The length of its spectrogram.
    int64_t frames = 0;
    /// The highest energy in all of it, by which every window is scaled.
    float loudest = 0;

    /// Reads the file through once.
    static Recording measure(const std::filesystem::path& path, const LogMelSettings& spectrogram,
                             int64_t windowFrames);
};

/// Goes through a recording's file from its start to its end.
class RecordingReader {
public:
    explicit RecordingReader(Recording recording);

    /// The features from that frame on, as [bins, window frames], with zeros past the end. The frame must not
    /// be earlier than the one that was last asked for.
    Array window(int64_t firstFrame);
    /// The same before scaling, and without the zeros.
    Array energies(int64_t firstFrame);

private:
    Recording recording_;
    SoundStream stream_;
    std::vector<float> samples_;
    /// Where in the sound those samples start.
    int64_t firstSample_ = 0;
};

}  // namespace layerlane
