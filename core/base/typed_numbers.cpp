#include "core/base/typed_numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

/// "32768" for "32,768". Text whose groups are not thousands stays as it is.
std::string withoutGrouping(const std::string& number) {
    const size_t first = number.find_first_of(",_ ");
    if (first == 0 || first > 3 || number.front() == '0') return number;
    const std::vector<std::string> groups = split(number, number[first]);
    const auto isThousands = [](const std::string& group) { return group.size() == 3; };
    return std::all_of(groups.begin() + 1, groups.end(), isThousands) ? join(groups, "") : number;
}

}  // namespace

std::string withPlainSpaces(std::string_view text) {
    constexpr std::string_view noBreakSpace = "\xC2\xA0";
    constexpr std::string_view narrowSpace = "\xE2\x80\xAF";
    std::string plain;
    while (!text.empty()) {
        const size_t length = text.starts_with(noBreakSpace)  ? noBreakSpace.size()
                              : text.starts_with(narrowSpace) ? narrowSpace.size()
                                                              : 1;
        plain += length == 1 ? text.front() : ' ';
        text.remove_prefix(length);
    }
    return std::string(trimmed(plain));
}

std::optional<int64_t> parseCount(std::string_view text) {
    std::string number = lowered(withPlainSpaces(text));
    if (number.starts_with('+')) number.erase(0, 1);
    if (number.empty() || number.front() < '0' || number.front() > '9') return std::nullopt;
    if (number.back() != 'k' && number.back() != 'm') return parseInteger(withoutGrouping(number));

    const std::string_view digits = trimmed(std::string_view(number).substr(0, number.size() - 1));
    const char* end = digits.data() + digits.size();
    double count = 0;
    const auto [stop, error] = std::from_chars(end - digits.size(), end, count, std::chars_format::fixed);
    count *= number.back() == 'k' ? 1024 : 1024 * 1024;
    if (error != std::errc() || stop != end || count > 1e15 || count != std::trunc(count))
        return std::nullopt;
    return static_cast<int64_t>(count);
}

int64_t parseMemory(std::string_view text) {
    const std::string size = withPlainSpaces(text);
    const int64_t bytes = parseSize(size);
    if (bytes > 0 && bytes < fewestBareBytes && size.back() <= '9') refuseBareSize(size);
    return bytes;
}

void refuseBareSize(const std::string& number) {
    throw InputError(concat(inQuotes(number), " is not a size, as it is ambiguous without a unit. Write ",
                            number, "GiB, ", number, "GB or ", number, "MiB, or for bytes ", number, "B."));
}

}  // namespace layerlane
