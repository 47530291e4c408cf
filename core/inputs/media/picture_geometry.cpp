#include "core/inputs/media/picture_geometry.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace layerlane {
namespace {

constexpr int tapFractionBits = 22;

double sinc(double x) {
    return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

double radiusOf(ResizeFilter filter) {
    if (filter == ResizeFilter::Lanczos) return 3;
    if (filter == ResizeFilter::Bicubic) return 2;
    return filter == ResizeFilter::Box ? 0.5 : 1;
}

double responseOf(ResizeFilter filter, double offset) {
    if (filter == ResizeFilter::Box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
    const double x = std::abs(offset);
    if (x >= radiusOf(filter)) return 0;
    if (filter == ResizeFilter::Lanczos) return sinc(x) * sinc(x / 3);
    if (filter == ResizeFilter::Hamming) return sinc(x) * (0.54 + 0.46 * std::cos(x * std::numbers::pi));
    if (filter == ResizeFilter::Bilinear) return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

/// The run of old pixels that makes one new pixel, with their weights in fixed point.
struct Taps {
    int64_t first;
    std::vector<int32_t> weights;
};

Taps tapsAround(double centre, double scale, int64_t length, ResizeFilter filter) {
    // Widening the filter as the picture shrinks is what prevents aliasing.
    const double width = std::max(scale, 1.0);
    const auto edge = [&](double side) {
        return std::clamp(static_cast<int64_t>(std::floor(centre + side * radiusOf(filter) * width + 0.5)),
                          int64_t{0}, length);
    };
    Taps taps{edge(-1)};
    std::vector<double> responses;
    for (int64_t at = taps.first, end = edge(1); at < end; ++at)
        responses.push_back(responseOf(filter, (static_cast<double>(at) - centre + 0.5) * (1 / width)));
    const double total = std::accumulate(responses.begin(), responses.end(), 0.0);
    for (const double response : responses)
        taps.weights.push_back(
            static_cast<int32_t>(std::lround(total == 0 ? 0 : response / total * (1 << tapFractionBits))));
    return taps;
}

/// Resizes the rows and writes them as columns, so that doing it twice resizes the picture.
Picture resizedAndTransposed(const Picture& picture, int64_t width, ResizeFilter filter) {
    const double scale = static_cast<double>(picture.size.width) / static_cast<double>(width);
    Picture result({width, picture.size.height}, picture.channels);
    double nearest = scale / 2;
    for (int64_t x = 0; x < width; ++x, nearest += scale) {
        const Taps taps =
            filter == ResizeFilter::Nearest
                ? Taps{std::min(static_cast<int64_t>(nearest), picture.size.width - 1),
                       {1 << tapFractionBits}}
                : tapsAround((static_cast<double>(x) + 0.5) * scale, scale, picture.size.width, filter);
        for (int64_t y = 0; y < picture.size.height; ++y) {
            for (int64_t channel = 0; channel < picture.channels; ++channel) {
                const uint8_t* source = picture.at(y, taps.first) + channel;
                int64_t sum = 1 << (tapFractionBits - 1);
                for (size_t tap = 0; tap < taps.weights.size(); ++tap)
                    sum += int64_t{taps.weights[tap]} * source[tap * picture.channels];
                result.at(x, y)[channel] =
                    static_cast<uint8_t>(std::clamp<int64_t>(sum >> tapFractionBits, 0, 255));
            }
        }
    }
    return result;
}

}  // namespace

Picture resized(const Picture& picture, PictureSize size, ResizeFilter filter) {
    return resizedAndTransposed(resizedAndTransposed(picture, size.width, filter), size.height, filter);
}

Picture centreOf(const Picture& picture, PictureSize size) {
    // The shift rounds down, which gives the top and left of a border its odd pixel.
    const int64_t top = (picture.size.height - size.height) >> 1;
    const int64_t left = (picture.size.width - size.width) >> 1;
    Picture result(size, picture.channels);
    for (int64_t y = std::max<int64_t>(-top, 0); y < std::min(size.height, picture.size.height - top); ++y) {
        for (int64_t x = std::max<int64_t>(-left, 0); x < std::min(size.width, picture.size.width - left);
             ++x)
            std::copy_n(picture.at(y + top, x + left), picture.channels, result.at(y, x));
    }
    return result;
}

Picture turnedUpright(Picture picture, int orientation) {
    if (orientation < 2 || orientation > 8) return picture;
    const auto [height, width] = picture.size;
    const bool transposed = orientation >= 5;
    const bool mirrored = orientation % 4 >= 2;
    const bool upsideDown = orientation % 4 == 3 || orientation % 4 == 0;
    Picture result(transposed ? PictureSize{width, height} : picture.size, picture.channels);
    for (int64_t y = 0; y < result.size.height; ++y) {
        for (int64_t x = 0; x < result.size.width; ++x) {
            const int64_t row = upsideDown ? result.size.height - 1 - y : y;
            const int64_t column = mirrored ? result.size.width - 1 - x : x;
            std::copy_n(transposed ? picture.at(column, row) : picture.at(row, column), picture.channels,
                        result.at(y, x));
        }
    }
    return result;
}

}  // namespace layerlane
