#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane {

constexpr int64_t kibibyte = 1024;
constexpr int64_t mebibyte = 1024 * kibibyte;
constexpr int64_t gibibyte = 1024 * mebibyte;

/// Three significant digits in the largest binary unit that fits: "1.50 GiB".
std::string formatBytes(int64_t bytes);
/// "1.20 s", "340 ms", "12.0 µs"; a dash for what is not a number.
std::string formatSeconds(double seconds);
/// "124 M", "7.24 B".
std::string formatCount(int64_t count);
/// "[768, 2304]".
std::string formatShape(const std::vector<int64_t>& shape);
/// Three significant digits, in scientific notation when small or large.
std::string formatNumber(double value);

/// Reads "8GiB", "8 gb", "7.5G" or a plain byte count. KiB to TiB are binary; KB to TB and K to T decimal.
int64_t parseSize(std::string_view text);

}  // namespace layerlane
