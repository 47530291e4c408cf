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
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
std::string lowered(std::string_view text);

/// The whole of `text` as a decimal integer.
std::optional<int64_t> parseInteger(std::string_view text);

/// `text` in single quotes for a message, shortened if very long.
std::string inQuotes(std::string_view text);

/// `text` with control characters other than newline and tab spelled out, so it cannot drive a terminal.
std::string printable(std::string_view text);

/// The candidate the fewest edits away from `name`; empty if there are none.
std::string nearestName(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace layerlane
