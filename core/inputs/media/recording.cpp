#include "core/inputs/media/recording.h"

#include <algorithm>
#include <limits>

namespace layerlane {

Recording Recording::measure(const std::filesystem::path& path, const LogMelSettings& spectrogram,
                             int64_t windowFrames) {
    Recording recording{path, spectrogram, windowFrames, 0, std::numeric_limits<float>::lowest()};
    RecordingReader reader(recording);
    for (Array part = reader.energies(0); !part.values.empty(); part = reader.energies(recording.frames)) {
        recording.frames += part.shape[1];
        recording.loudest = std::max(recording.loudest, std::ranges::max(part.values));
    }
    return recording;
}

RecordingReader::RecordingReader(Recording recording)
    : recording_(std::move(recording)), stream_(recording_.path, recording_.spectrogram.rate) {}

Array RecordingReader::energies(int64_t firstFrame) {
    const LogMelSettings& settings = recording_.spectrogram;
    // A frame hears half a window on either side, so some frames more are made at both ends, and left out.
    const int64_t margin = settings.window / settings.hop + 1;
    const int64_t before = std::min(margin, firstFrame);
    const int64_t start = (firstFrame - before) * settings.hop;
    const int64_t end = (firstFrame + recording_.windowFrames + margin) * settings.hop;
    const std::vector<float> more = stream_.read(end - firstSample_ - std::ssize(samples_));
    samples_.insert(samples_.end(), more.begin(), more.end());
    const int64_t passed = std::min(start - firstSample_, std::ssize(samples_));
    samples_.erase(samples_.begin(), samples_.begin() + passed);
    firstSample_ += passed;

    const int64_t made = std::ssize(samples_) / settings.hop;
    const int64_t frames = std::clamp<int64_t>(made - before, 0, recording_.windowFrames);
    Array part{{settings.bins, frames}};
    if (frames == 0 || std::ssize(samples_) < settings.window) return {{settings.bins, 0}};
    const Array all = logMelEnergies(samples_, settings);
    for (int64_t bin = 0; bin < settings.bins; ++bin) {
        const auto row = all.values.begin() + bin * made + before;
        part.values.insert(part.values.end(), row, row + frames);
    }
    return part;
}

Array RecordingReader::window(int64_t firstFrame) {
    Array part = energies(firstFrame);
    scaleEnergies(part, recording_.loudest);
    const int64_t bins = part.shape[0];
    const int64_t frames = part.shape[1];
    Array whole{{bins, recording_.windowFrames}, std::vector<float>(bins * recording_.windowFrames)};
    for (int64_t bin = 0; bin < bins; ++bin)
        std::copy_n(part.values.begin() + bin * frames, frames,
                    whole.values.begin() + bin * recording_.windowFrames);
    return whole;
}

}  // namespace layerlane
