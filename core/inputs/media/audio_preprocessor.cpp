#include "core/inputs/media/audio_preprocessor.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/media/built_in_samples.h"
#include "core/inputs/media/preprocessor_settings.h"
#include "core/inputs/media/sound_file.h"

namespace layerlane {

AudioPreprocessor::AudioPreprocessor(const JsonView& settings, AudioInputShape model)
    : spectrogram_{.rate = settings["sampling_rate"].integerOr(16000, lowestSampleRate, highestSampleRate),
                   .window = settings["n_fft"].integerOr(400, 2, 4096),
                   .hop = settings["hop_length"].integerOr(160, 1, 4096),
                   .bins = model.melBins},
      padding_(static_cast<float>(settings["padding_value"].numberOr(0))) {
    constexpr int64_t mostBins = 1024;
    constexpr int64_t mostFrames = 60'000;
    constexpr int64_t mostSeconds = 600;
    if (model.melBins < 1 || model.melBins > mostBins || model.frames < 1 || model.frames > mostFrames ||
        model.frames * spectrogram_.hop > mostSeconds * spectrogram_.rate) {
        throw InputError(concat("The model takes ", model.melBins, " mel bins of ", model.frames,
                                " frames. At most ", mostBins, " of ", mostFrames, " can be made, over ",
                                mostSeconds, " seconds."));
    }
    if (settings["feature_size"].integerOr(model.melBins) != model.melBins)
        settings["feature_size"].expect(concat(model.melBins, ", the model's number of mel bins"));
    if (settings["dither"].numberOr(0) != 0)
        settings["dither"].fail("asks for random noise in the sound, which is not built in. Take it out.");
    const JsonView chunk = settings["chunk_length"];
    chunkSamples_ =
        chunk ? chunk.integer(1, mostSeconds) * spectrogram_.rate : model.frames * spectrogram_.hop;
    if (chunkSamples_ / spectrogram_.hop != model.frames) {
        chunk.fail(concat("gives ", chunkSamples_ / spectrogram_.hop, " frames, but the model takes ",
                          model.frames, ". Correct it, or take it out."));
    }
    if (chunkSamples_ < spectrogram_.window)
        settings["n_fft"].expect(concat("at most the ", chunkSamples_, " samples that the model takes"));
}

AudioPreprocessor AudioPreprocessor::fromFolder(const std::filesystem::path& folder, AudioInputShape model) {
    return {PreprocessorSettings(folder, "feature_extractor").view(), model};
}

AudioFeatures AudioPreprocessor::process(const Sound& sound) const {
    std::vector<float> samples = resampled(sound, spectrogram_.rate).samples;
    const int64_t length = std::ssize(samples);
    samples.resize(chunkSamples_, padding_);
    return {logMelSpectrogram(samples, spectrogram_),
            static_cast<double>(std::min(length, chunkSamples_)) / static_cast<double>(spectrogram_.rate),
            length > chunkSamples_};
}

AudioFeatures AudioPreprocessor::processFile(const std::filesystem::path& path) const {
    // One sample more shows whether the sound goes on.
    return process({spectrogram_.rate, SoundStream(path, spectrogram_.rate).read(chunkSamples_ + 1)});
}

Recording AudioPreprocessor::measure(const std::filesystem::path& path) const {
    return Recording::measure(path, spectrogram_, chunkSamples_ / spectrogram_.hop);
}

AudioFeatures AudioPreprocessor::sample() const {
    return process(sampleSound(spectrogram_.rate));
}

}  // namespace layerlane
