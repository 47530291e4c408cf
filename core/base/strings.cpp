#include "core/base/strings.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <numeric>

#include "core/base/control_characters.h"

namespace layerlane {
namespace {

constexpr size_t longestQuote = 200;

size_t editDistance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), size_t{0});
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size(); ++j) {
            const size_t substitution = diagonal + (letter == b[j] ? 0 : 1);
            diagonal = row[j + 1];
            row[j + 1] = std::min({substitution, diagonal + 1, row[j] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (size_t i = 0; i < parts.size(); ++i) {
        if (i > 0) text += separator;
        text += parts[i];
    }
    return text;
}

std::string joinIntegers(const std::vector<int64_t>& numbers, std::string_view separator) {
    std::vector<std::string> parts(numbers.size());
    std::ranges::transform(numbers, parts.begin(), &concat<int64_t>);
    return join(parts, separator);
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    parts.emplace_back(text);
    return parts;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const size_t first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lowered(std::string_view text) {
    std::string result(text);
    for (char& c : result) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    }
    return result;
}

std::optional<int64_t> parseInteger(std::string_view text) {
    int64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(end - text.size(), end, value);
    if (error != std::errc() || stop != end) return std::nullopt;
    return value;
}

std::string inQuotes(std::string_view text) {
    return concat("'", text.substr(0, longestQuote), text.size() > longestQuote ? "…'" : "'");
}

std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result;
    while (!text.empty()) {
        const size_t length = firstCharacterBytes(text);
        const auto control = ControlCharacter::atStartOf(text);
        const auto byte = static_cast<unsigned char>(text.front());
        if (control && length > 1) {
            result += control->escaped();
        } else if (length == 0 || (control && byte != '\n' && byte != '\t')) {
            // A stray byte may be a control character to a terminal that is not set to UTF-8.
            result += concat("\\x", digits[byte / 16], digits[byte % 16]);
        } else {
            result += text.substr(0, length);
        }
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return result;
}

std::string nearestName(std::string_view name, const std::vector<std::string>& candidates) {
    name = name.substr(0, longestQuote);
    // A forgotten prefix ("layers.3" for "model.layers.3") is likelier than any typing error.
    const std::string suffix = concat(".", name);
    const auto completed = std::ranges::find_if(candidates, [&](auto& c) { return c.ends_with(suffix); });
    if (completed != candidates.end()) return *completed;

    std::string nearest;
    size_t fewest = std::numeric_limits<size_t>::max();
    for (const std::string& candidate : candidates) {
        const size_t edits = editDistance(name, candidate);
        if (edits < fewest) {
            fewest = edits;
            nearest = candidate;
        }
    }
    return nearest;
}

}  // namespace layerlane
