#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace layerlane {

/// Joins text and integers, the same in every locale.
template <typename... Parts>
std::string concat(const Parts&... parts) {
    std::string text;
    const auto append = [&text]<typename Part>(const Part& part) {
        if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
            text += std::to_string(part);
        } else {
            text += part;
        }
    };
    (append(parts), ...);
    return text;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string joinIntegers(const std::vector<int64_t>& numbers, std::string_view separator);
/// The parts between the separators, empty ones included. There is always at least one.
std::vector<std::string> split(std::string_view text, char separator);
/// `text` without spaces, tabs and line ends at either end.
std::string_view trimmed(std::string_view text);
/// `text` with its ASCII letters in lower case.
std::string lowered(std::string_view text);

/// Reads a decimal integer. Returns nothing unless that is the whole of `text`, and fits.
std::optional<int64_t> parseInteger(std::string_view text);

/// `text` in single quotes for a message, shortened if very long.
std::string inQuotes(std::string_view text);

/// `text` with control characters other than newline and tab spelled out, so it cannot drive a terminal.
std::string printable(std::string_view text);

/// The candidate that `name` most likely means, to suggest in an error: one that ends in "." and `name`, or
/// else the one that is the fewest edits away. Empty if there are no candidates.
std::string nearestName(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace layerlane
