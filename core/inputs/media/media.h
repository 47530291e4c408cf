#pragma once

#include <cstdint>
#include <vector>

namespace layerlane {

/// What a model takes, with the last dimension's values adjacent.
struct Array {
    std::vector<int64_t> shape;
    std::vector<float> values;
};

struct PictureSize {
    int64_t height = 0;
    int64_t width = 0;

    bool operator==(const PictureSize&) const = default;
};

struct Picture {
    /// Of any picture that is read or made: 384 MiB.
    static constexpr int64_t mostPixels = int64_t{1} << 27;

    /// Black.
    explicit Picture(PictureSize extent, int64_t channelCount = 3)
        : size(extent), channels(channelCount), bytes(extent.height * extent.width * channelCount) {}

    uint8_t* at(int64_t y, int64_t x) { return &bytes[(y * size.width + x) * channels]; }
    const uint8_t* at(int64_t y, int64_t x) const { return &bytes[(y * size.width + x) * channels]; }

    PictureSize size;
    /// Red, green and blue; or grey alone.
    int64_t channels;
    std::vector<uint8_t> bytes;
};

/// One channel, with samples from -1 to 1.
struct Sound {
    int64_t rate = 0;
    std::vector<float> samples;
};

}  // namespace layerlane
