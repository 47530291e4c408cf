#include "core/inputs/media/sound_file.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane {

namespace {

void checkResampling(soxr_error_t error) {
    if (error != nullptr) throw Error(concat("Cannot resample the sound: ", error, "."));
}

int64_t resampledLength(int64_t samples, int64_t fromRate, int64_t toRate) {
    return (samples * toRate + fromRate - 1) / fromRate;
}

}  // namespace

class SoundStream::Source {
public:
    Source(std::filesystem::path path, int64_t rate) : path_(std::move(path)), rate_(rate) {
        const InputFile input(path_);
        if (input.size() == 0) fail("is empty. Choose another file.");
        refuseStandIn(input.readString(0, std::min<int64_t>(input.size(), 64)), path_);
#ifdef _WIN32
        const auto openSound = &sf_wchar_open;
#else
        const auto openSound = &sf_open;
#endif
        file_.reset(openSound(systemPath(path_).c_str(), SFM_READ, &info_));
        if (!file_)
            fail(concat("cannot be read as sound: ", sf_strerror(nullptr),
                        " Convert it to WAV, FLAC, Ogg or MP3."));
        if (info_.samplerate < lowestSampleRate || info_.samplerate > highestSampleRate)
            fail(concat("has ", info_.samplerate, " samples a second. Resample it to 16000."));
        if (info_.samplerate == rate_) return;
        const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
        soxr_error_t error = nullptr;
        resampler_.reset(
            soxr_create(info_.samplerate, static_cast<double>(rate_), 1, &error, nullptr, &quality, nullptr));
        checkResampling(error);
    }

    std::vector<float> read(int64_t count) {
        while (!hasEnded_ && std::ssize(ready_) < count) readBlock();
        const auto end = ready_.begin() + std::clamp<int64_t>(count, 0, std::ssize(ready_));
        std::vector<float> samples(ready_.begin(), end);
        ready_.erase(ready_.begin(), end);
        return samples;
    }

private:
    [[noreturn]] void fail(const std::string& problem) const {
        throw InputError(concat(utf8(path_), " ", problem));
    }

    /// It is empty at the end of the file.
    std::vector<float> decodeBlock() {
        constexpr int64_t blockFrames = 4096;
        const int channels = info_.channels;
        std::vector<float> block(blockFrames * channels);
        const int64_t frames = sf_readf_float(file_.get(), block.data(), blockFrames);
        if (sf_error(file_.get()) != 0)
            fail(concat("is damaged: ", sf_strerror(file_.get()), " Copy it again."));
        std::vector<float> samples;
        for (auto frame = block.begin(); frame < block.begin() + frames * channels; frame += channels)
            samples.push_back(std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels));
        // Floating-point files may pass 1, but this far they would overflow in resampling.
        constexpr float loudest = 1e12F;
        if (!std::ranges::all_of(samples, [](float sample) { return std::abs(sample) < loudest; }))
            fail("has samples that are infinite or not numbers. Export it again.");
        return samples;
    }

    void readBlock() {
        std::vector<float> samples = decodeBlock();
        decoded_ += std::ssize(samples);
        hasEnded_ = samples.empty();
        if (decoded_ == 0) fail("holds no sound. Choose another file.");
        if (resampler_) samples = resampleBlock(samples);
        ready_.insert(ready_.end(), samples.begin(), samples.end());
    }

    /// The resampler holds some samples back, and gives them up for the empty block at the end.
    std::vector<float> resampleBlock(const std::vector<float>& block) {
        std::vector<float> samples(resampledLength(decoded_, info_.samplerate, rate_) - resampled_);
        float noRoom = 0;
        size_t made = 0;
        checkResampling(soxr_process(resampler_.get(), hasEnded_ ? nullptr : block.data(), block.size(),
                                     nullptr, samples.empty() ? &noRoom : samples.data(), samples.size(),
                                     &made));
        if (!hasEnded_) samples.resize(made);
        resampled_ += std::ssize(samples);
        return samples;
    }

    std::filesystem::path path_;
    int64_t rate_;
    SF_INFO info_{};
    std::unique_ptr<SNDFILE, decltype(&sf_close)> file_{nullptr, &sf_close};
    /// Null if the file has the rate already.
    std::unique_ptr<soxr, decltype(&soxr_delete)> resampler_{nullptr, &soxr_delete};
    /// How many samples have come out of the file, and out of the resampler.
    int64_t decoded_ = 0;
    int64_t resampled_ = 0;
    std::vector<float> ready_;
    bool hasEnded_ = false;
};

SoundStream::SoundStream(const std::filesystem::path& path, int64_t rate)
    : source_(std::make_unique<Source>(path, rate)) {}
SoundStream::~SoundStream() = default;
SoundStream::SoundStream(SoundStream&&) noexcept = default;
SoundStream& SoundStream::operator=(SoundStream&&) noexcept = default;

std::vector<float> SoundStream::read(int64_t count) {
    return source_->read(count);
}

Sound resampled(const Sound& sound, int64_t rate) {
    if (sound.rate == rate) return sound;
    Sound result{rate, std::vector<float>(resampledLength(std::ssize(sound.samples), sound.rate, rate))};
    if (result.samples.empty()) return result;
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    checkResampling(soxr_oneshot(static_cast<double>(sound.rate), static_cast<double>(rate), 1,
                                 sound.samples.data(), sound.samples.size(), nullptr, result.samples.data(),
                                 result.samples.size(), nullptr, nullptr, &quality, nullptr));
    return result;
}

}  // namespace layerlane
