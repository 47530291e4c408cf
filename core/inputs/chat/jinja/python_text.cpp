#include "core/inputs/chat/jinja/python_text.h"

#include <charconv>
#include <utility>

#include "core/base/strings.h"
#include "core/inputs/chat/jinja/limits.h"
#include "core/inputs/chat/jinja/value.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

/// Python also counts ASCII's four separators.
bool isSpaceToPython(std::string_view character) {
    const char32_t codePoint = codePointOf(character);
    return isWhiteSpace(codePoint) || (codePoint >= 0x1C && codePoint <= 0x1F);
}

void appendPart(std::vector<std::string_view>& parts, std::string_view part) {
    requireModestValue(parts.size() * sizeof(Value));
    parts.push_back(part);
}

/// Takes a character that is written as a number off the start of `rest`, which follows a backslash.
std::string takeNumberedCharacter(std::string_view& rest) {
    const bool octal = rest.front() <= '7';
    const size_t length = octal ? 3 : size_t{2} << std::string_view("xuU").find(rest.front());
    if (!octal) rest.remove_prefix(1);
    const std::string_view digits = rest.substr(0, length);
    uint32_t codePoint = 0;
    const size_t used =
        std::from_chars(digits.data(), digits.data() + digits.size(), codePoint, octal ? 8 : 16).ptr -
        digits.data();
    if ((!octal && used < length) || codePoint > 0x10FFFF || categoryOf(codePoint) == "Cs")
        throw Fault("has an escape that is no character");
    rest.remove_prefix(used);
    return utf8Of(codePoint);
}

}  // namespace

std::string_view stripped(std::string_view text, Ends ends, std::optional<std::string_view> characters) {
    const auto goes = [&](std::string_view character) {
        if (character.empty()) return false;
        return characters ? characters->find(character) != std::string_view::npos
                          : isSpaceToPython(character);
    };
    while (ends != Ends::Right && goes(firstCharacter(text))) text.remove_prefix(firstCharacter(text).size());
    while (ends != Ends::Left && goes(lastCharacter(text))) text.remove_suffix(lastCharacter(text).size());
    return text;
}

std::vector<std::string_view> splitAt(std::string_view text, std::string_view separator, int64_t mostSplits) {
    if (separator.empty()) refuseConstruct("a search for empty text");
    std::vector<std::string_view> parts;
    while (std::ssize(parts) != mostSplits) {
        const size_t at = text.find(separator);
        if (at == std::string_view::npos) break;
        appendPart(parts, text.substr(0, at));
        text.remove_prefix(at + separator.size());
    }
    parts.push_back(text);
    return parts;
}

std::vector<std::string_view> splitAtSpaces(std::string_view text, int64_t mostSplits) {
    std::vector<std::string_view> parts;
    for (text = stripped(text, Ends::Left); !text.empty(); text = stripped(text, Ends::Left)) {
        size_t length = std::ssize(parts) == mostSplits ? text.size() : 0;
        while (length < text.size() && !isSpaceToPython(text.substr(length)))
            length += firstCharacter(text.substr(length)).size();
        appendPart(parts, text.substr(0, length));
        text.remove_prefix(length);
    }
    return parts;
}

std::vector<std::string_view> splitAtLines(std::string_view text) {
    constexpr std::u32string_view lineEnds = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        std::string_view rest = text;
        while (!rest.empty() && lineEnds.find(codePointOf(rest)) == std::u32string_view::npos)
            rest.remove_prefix(firstCharacter(rest).size());
        appendPart(lines, text.substr(0, text.size() - rest.size()));
        text = rest.substr(rest.starts_with("\r\n") ? 2 : firstCharacter(rest).size());
    }
    return lines;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to, int64_t mostTimes) {
    std::string result;
    std::string_view between;
    for (const std::string_view part : splitAt(text, from, mostTimes)) {
        appendBounded(result, std::exchange(between, to));
        appendBounded(result, part);
    }
    return result;
}

std::string capitalized(std::string_view text) {
    const std::string_view first = firstCharacter(text);
    return uppercased(first) + lowercased(text.substr(first.size()));
}

std::string titled(std::string_view text, const std::function<bool(std::string_view)>& partsWords) {
    std::string result;
    bool startsWord = true;
    for (const std::string_view character : charactersOf(text)) {
        result += startsWord ? uppercased(character) : lowercased(character);
        startsWord = partsWords(character);
    }
    return result;
}

std::string unescaped(std::string_view literal) {
    constexpr std::string_view letters = "abfnrtv\\'\"";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"";
    std::string text;
    while (!literal.empty()) {
        const char c = literal.front();
        literal.remove_prefix(1);
        if (c != '\\' || literal.empty()) {
            text += c;
        } else if (std::string_view("01234567xuU").find(literal.front()) != std::string_view::npos) {
            text += takeNumberedCharacter(literal);
        } else if (const size_t known = letters.find(literal.front()); known != std::string_view::npos) {
            text += meanings[known];
            literal.remove_prefix(1);
        } else if (literal.front() == '\n') {
            literal.remove_prefix(1);
        } else if (literal.front() == 'N') {
            refuseConstruct("the escape '\\N'");
        } else {
            text += '\\';
        }
    }
    return text;
}

}  // namespace layerlane::jinja
