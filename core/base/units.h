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
/// A time to three digits, such as "1.20 s", "340 ms" or "12.0 µs". NaN and infinity give a dash.
std::string formatSeconds(double seconds);
/// A count such as "124 M" or "7.24 B", where B is a thousand million.
std::string formatCount(int64_t count);
/// A shape such as "[768, 2304]".
std::string formatShape(const std::vector<int64_t>& shape);
/// Three significant digits, in scientific notation when small or large.
std::string formatNumber(double value);

/// Reads a size such as "8GiB", "8 gb" or "7.5G", and returns bytes. KiB to TiB are powers of 1,024; KB to
/// TB, and K to T, are powers of 1,000. A number without a unit is bytes. Throws InputError for anything
/// else, and for a bare number between 0 and 1,024.
int64_t parseSize(std::string_view text);

}  // namespace layerlane
