#pragma once

#include <algorithm>
#include <string_view>

// For reading text of which more may yet come.
namespace layerlane {

constexpr std::string_view spaceCharacters = " \t\r\n";

inline std::string_view withoutLeadingSpace(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(spaceCharacters), text.size()));
}

inline std::string_view withoutTrailingSpace(std::string_view text) {
    return text.substr(0, text.find_last_not_of(spaceCharacters) + 1);
}

/// How many bytes at the end of `text` could be the start of `marker`, but are not all of it. The marker must
/// not be empty.
inline size_t unfinishedMarkerBytes(std::string_view text, std::string_view marker) {
    size_t bytes = std::min(text.size(), marker.size() - 1);
    while (!text.ends_with(marker.substr(0, bytes))) --bytes;
    return bytes;
}

}  // namespace layerlane
