#include "core/base/control_characters.h"

#include "core/base/strings.h"

namespace layerlane {

size_t firstCharacterBytes(std::string_view text) {
    if (text.empty()) return 0;
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) return 1;
    const size_t length = lead < 0xc2 || lead > 0xf4 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (text.size() < length) return 0;
    // These limits on the second byte rule out overlong forms, surrogates and what is past Unicode.
    int least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    int most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t at = 1; at < length; ++at, least = 0x80, most = 0xbf) {
        const auto byte = static_cast<unsigned char>(text[at]);
        if (byte < least || byte > most) return 0;
    }
    return length;
}

std::optional<ControlCharacter> ControlCharacter::atStartOf(std::string_view text) {
    const size_t length = firstCharacterBytes(text);
    if (length == 0) return std::nullopt;
    char32_t point = static_cast<unsigned char>(text.front()) & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (const char byte : text.substr(1, length - 1))
        point = point << 6U | (static_cast<unsigned char>(byte) & 0x3fU);
    const auto isBetween = [point](char32_t first, char32_t last) { return point >= first && point <= last; };
    if (point < 0x20 || isBetween(0x7f, 0x9f) || point == 0x61c || isBetween(0x200e, 0x200f) ||
        isBetween(0x2028, 0x202e) || isBetween(0x2066, 0x2069))
        return ControlCharacter{point, length};
    return std::nullopt;
}

std::string ControlCharacter::escaped() const {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text = "\\u";
    for (const unsigned shift : {12U, 8U, 4U, 0U}) text += digits[(code >> shift) % 16];
    return text;
}

std::string printableLine(std::string_view text) {
    std::string line;
    for (const char c : printable(text)) line += c == '\n' ? "\\n" : c == '\t' ? "\\t" : concat(c);
    return line;
}

}  // namespace layerlane
