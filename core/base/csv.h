#pragma once

#include <string>
#include <string_view>

namespace layerlane {

/// Escapes `text` as one CSV cell, which a spreadsheet will show as text and never run as a formula.
inline std::string csvText(std::string text) {
    // A spreadsheet would take these for the start of a formula.
    const size_t first = text.find_first_not_of(' ');
    if (first != std::string::npos &&
        std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos)
        text.insert(0, "'");
    if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
    return quoted + "\"";
}

}  // namespace layerlane
