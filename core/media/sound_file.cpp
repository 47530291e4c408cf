#include "core/media/sound_file.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/platform/file.h"

namespace layerlane {

Sound readSound(const std::filesystem::path& path, int64_t mostSeconds) {
    const auto fail = [&](const std::string& problem) { throw InputError(concat(utf8(path), " ", problem)); };
    const InputFile input(path);
    if (input.size() == 0) fail("is empty. Choose another file.");
    refuseStandIn(input.readString(0, std::min<int64_t>(input.size(), 64)), path);

    SF_INFO info{};
#ifdef _WIN32
    const auto openSound = &sf_wchar_open;
#else
    const auto openSound = &sf_open;
#endif
    const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(
        openSound(systemPath(path).c_str(), SFM_READ, &info), &sf_close);
    if (!file)
        fail(concat("cannot be read as sound: ", sf_strerror(nullptr),
                    " Convert it to WAV, FLAC, Ogg or MP3."));
    if (info.samplerate < lowestSampleRate || info.samplerate > highestSampleRate)
        fail(concat("has ", info.samplerate, " samples a second. Resample it to 16000."));

    Sound sound{info.samplerate};
    constexpr int64_t blockFrames = 4096;
    std::vector<float> block(blockFrames * info.channels);
    for (int64_t wanted = mostSeconds * sound.rate; wanted > 0;) {
        const int64_t frames = sf_readf_float(file.get(), block.data(), std::min(blockFrames, wanted));
        if (sf_error(file.get()) != 0)
            fail(concat("is damaged: ", sf_strerror(file.get()), " Copy it again."));
        if (frames <= 0) break;
        for (auto frame = block.begin(); frame != block.begin() + frames * info.channels;
             frame += info.channels)
            sound.samples.push_back(std::accumulate(frame, frame + info.channels, 0.0F) /
                                    static_cast<float>(info.channels));
        wanted -= frames;
    }
    if (sound.samples.empty()) fail("holds no sound. Choose another file.");
    // Floating-point files may pass 1, but this far they would overflow in resampling.
    constexpr float loudest = 1e12F;
    if (!std::ranges::all_of(sound.samples, [](float sample) { return std::abs(sample) < loudest; }))
        fail("has samples that are infinite or not numbers. Export it again.");
    return sound;
}

Sound resampled(const Sound& sound, int64_t rate) {
    if (sound.rate == rate) return sound;
    Sound result{rate, std::vector<float>((std::ssize(sound.samples) * rate + sound.rate - 1) / sound.rate)};
    if (result.samples.empty()) return result;
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    const soxr_error_t error =
        soxr_oneshot(static_cast<double>(sound.rate), static_cast<double>(rate), 1, sound.samples.data(),
                     sound.samples.size(), nullptr, result.samples.data(), result.samples.size(), nullptr,
                     nullptr, &quality, nullptr);
    if (error != nullptr) throw Error(concat("Cannot resample the sound: ", error, "."));
    return result;
}

}  // namespace layerlane
