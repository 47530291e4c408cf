#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace layerlane {

/// A character that drives a terminal or reorders the text around it, and the bytes that it takes in UTF-8.
struct ControlCharacter {
    char32_t code = 0;
    size_t bytes = 0;

    /// The one that `text` starts with, if any: C0, DEL, C1, a line separator or a bidirectional control.
    static std::optional<ControlCharacter> atStartOf(std::string_view text);
    /// As JSON and Python spell it: "\u202e".
    std::string escaped() const;
};

/// The length of the character that `text` starts with, or 0 if those bytes are not UTF-8.
size_t firstCharacterBytes(std::string_view text);

/// Like printable(), for text that must stay within one line or one cell of a table.
std::string printableLine(std::string_view text);

}  // namespace layerlane
