#include "core/inputs/media/log_mel.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <kissfft/kissfft.hh>
#include <numbers>
#include <numeric>

namespace layerlane {
namespace {

/// Slaney's filters: triangles of equal area, spaced evenly up to 1 kHz and by ratio from there to 8 kHz.
std::vector<std::vector<double>> melFilters(const LogMelSettings& settings) {
    constexpr double kneeHertz = 1000;
    constexpr double kneeMels = 15;
    const double logStep = std::log(6.4) / 27;
    const double topMels = kneeMels + std::log(8000 / kneeHertz) / logStep;
    const auto corner = [&](int64_t index) {
        const double mels = topMels * static_cast<double>(index) / static_cast<double>(settings.bins + 1);
        return kneeHertz * (mels < kneeMels ? mels / kneeMels : std::exp(logStep * (mels - kneeMels)));
    };
    const int64_t highestHertz = settings.rate / 2;
    const int64_t lastFrequency = settings.window / 2;
    std::vector<std::vector<double>> filters(settings.bins);
    for (int64_t bin = 0; bin < settings.bins; ++bin) {
        const double low = corner(bin);
        const double peak = corner(bin + 1);
        const double high = corner(bin + 2);
        for (int64_t i = 0; i <= lastFrequency; ++i) {
            const double hertz = static_cast<double>(i * highestHertz) / static_cast<double>(lastFrequency);
            const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
            filters[bin].push_back(std::max(height, 0.0) * 2 / (high - low));
        }
    }
    return filters;
}

}  // namespace

Array logMelEnergies(std::span<const float> samples, const LogMelSettings& settings) {
    const int64_t last = std::ssize(samples) - 1;
    const int64_t frames = std::ssize(samples) / settings.hop;
    const std::vector<std::vector<double>> filters = melFilters(settings);
    std::vector<double> hann(settings.window);
    for (int64_t i = 0; i < settings.window; ++i)
        hann[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) /
                                       static_cast<double>(settings.window));

    constexpr float logOfSilence = -10;
    Array array{{settings.bins, frames}, std::vector<float>(settings.bins * frames, logOfSilence)};
    const kissfft<double> fourier(settings.window, /*inverse=*/false);
    std::vector<std::complex<double>> signal(settings.window);
    std::vector<std::complex<double>> spectrum(settings.window);
    // Of the frequencies from zero to half the rate.
    std::vector<double> powers(settings.window / 2 + 1);
    for (int64_t frame = 0; frame < frames; ++frame) {
        for (int64_t i = 0; i < settings.window; ++i) {
            // Windows are centred, and see the sound mirrored beyond its ends.
            const int64_t at = std::abs(frame * settings.hop + i - settings.window / 2);
            signal[i] = hann[i] * samples[std::min(at, 2 * last - at)];
        }
        if (std::ranges::all_of(signal, [](const auto& sample) { return sample.real() == 0; })) continue;
        fourier.transform(signal.data(), spectrum.data());
        for (size_t i = 0; i < powers.size(); ++i) powers[i] = std::norm(spectrum[i]);
        for (int64_t bin = 0; bin < settings.bins; ++bin) {
            const double energy = std::inner_product(powers.begin(), powers.end(), filters[bin].begin(), 0.0);
            array.values[bin * frames + frame] =
                std::max(static_cast<float>(std::log10(energy)), logOfSilence);
        }
    }
    return array;
}

void scaleEnergies(Array& energies, float loudest) {
    // Whisper keeps the top 80 dB, and brings them near the range from -1 to 1.
    for (float& value : energies.values) value = (std::max(value, loudest - 8) + 4) / 4;
}

Array logMelSpectrogram(std::span<const float> samples, const LogMelSettings& settings) {
    Array array = logMelEnergies(samples, settings);
    scaleEnergies(array, std::ranges::max(array.values));
    return array;
}

}  // namespace layerlane
