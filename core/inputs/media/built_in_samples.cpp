#include "core/inputs/media/built_in_samples.h"

#include <array>
#include <cmath>
#include <numbers>

namespace layerlane {
namespace {

using Colour = std::array<double, 3>;

Colour blended(Colour from, const Colour& to, double share) {
    for (size_t channel = 0; channel < from.size(); ++channel)
        from[channel] = std::lerp(from[channel], to[channel], share);
    return from;
}

/// `x` and `y` run from 0 to 1, from the top left.
Colour landscapeAt(double x, double y) {
    constexpr double shore = 0.68;
    if (y > shore) {
        const double ripple = 0.03 * (y - shore) * std::sin(160 * y);
        return blended(landscapeAt(x + ripple, 2 * shore - y), {30, 80, 140}, 0.45);
    }
    if (y > 0.6 + 0.03 * std::sin(9 * x) + 0.008 * std::sin(90 * x)) return {35, 90, 45};
    const double ridge =
        0.2 + 0.75 * std::fmin(std::abs(x - 0.35), std::abs(x - 0.8) + 0.18) + 0.012 * std::sin(47 * x);
    if (y > ridge)
        return y < 0.33 + 0.025 * std::sin(60 * x) ? Colour{240, 244, 250}
                                                   : blended({130, 130, 145}, {60, 70, 85}, y);
    if (std::hypot(x - 0.8, y - 0.15) < 0.06) return {255, 235, 150};
    return blended({70, 130, 220}, {205, 225, 245}, y / shore);
}

}  // namespace

Picture samplePicture(PictureSize size) {
    Picture picture(size);
    for (int64_t y = 0; y < size.height; ++y) {
        for (int64_t x = 0; x < size.width; ++x) {
            const Colour colour = landscapeAt(static_cast<double>(x) / static_cast<double>(size.width),
                                              static_cast<double>(y) / static_cast<double>(size.height));
            for (size_t channel = 0; channel < colour.size(); ++channel)
                picture.at(y, x)[channel] = static_cast<uint8_t>(colour[channel]);
        }
    }
    return picture;
}

Sound sampleSound(int64_t rate) {
    Sound sound{rate};
    for (const double pitch : {261.63, 329.63, 392.0, 523.25}) {
        for (int64_t i = 0; i < rate / 2; ++i) {
            const double seconds = static_cast<double>(i) / static_cast<double>(rate);
            const double phase = 2 * std::numbers::pi * pitch * seconds;
            const double loudness = 0.4 * std::fmin(100 * seconds, 1) * std::exp(-8 * seconds);
            sound.samples.push_back(
                static_cast<float>(loudness * (std::sin(phase) + std::sin(2 * phase) / 2)));
        }
    }
    return sound;
}

}  // namespace layerlane
