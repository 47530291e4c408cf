#include "core/base/units.h"

#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"

namespace layerlane {
namespace {

std::string digitsOf(double value, std::chars_format format, int precision) {
    std::array<char, 400> buffer{};
    return {buffer.data(),
            std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, format, precision).ptr};
}

std::string inLargestUnit(double value, double step, std::span<const char* const> units) {
    size_t unit = 0;
    for (; std::abs(value) >= step - 0.5 && unit + 1 < units.size(); ++unit) value /= step;
    int decimals = 2;
    if (std::abs(value) >= 9.995) decimals = 1;
    if (std::abs(value) >= 99.95 || unit == 0) decimals = 0;
    return digitsOf(value, std::chars_format::fixed, decimals) + units[unit];
}

}  // namespace

std::string formatBytes(int64_t bytes) {
    return inLargestUnit(static_cast<double>(bytes), 1024,
                         std::array{" B", " KiB", " MiB", " GiB", " TiB", " PiB"});
}

std::string formatSeconds(double seconds) {
    if (!std::isfinite(seconds)) return "–";
    if (seconds == 0) return "0 s";
    return inLargestUnit(seconds * 1e9, 1000, std::array{" ns", " µs", " ms", " s"});
}

std::string formatCount(int64_t count) {
    return inLargestUnit(static_cast<double>(count), 1000, std::array{"", " k", " M", " B", " T"});
}

std::string formatShape(const std::vector<int64_t>& shape) {
    return concat("[", joinIntegers(shape, ", "), "]");
}

std::string formatNumber(double value) {
    return digitsOf(value, std::chars_format::general, 3);
}

int64_t parseSize(std::string_view text) {
    const auto refusal = [&](const std::string& advice = "Write it like 8GiB, 7.5GB or 512MiB.") {
        return InputError(concat(inQuotes(text), " is not a size. ", advice));
    };
    const std::string size = lowered(withPlainSpaces(text));
    const char* end = size.data() + size.size();
    double amount = 0;
    const auto [unitStart, error] = std::from_chars(size.data(), end, amount);
    if (error != std::errc()) throw refusal();

    std::string_view unit = trimmed({unitStart, end});
    if (unit.size() > 1 && unit.front() == ',' && unit[1] >= '0' && unit[1] <= '9') {
        throw refusal(
            "Its comma is ambiguous, as it may mark decimals or thousands. Write it like 1.5GB or 1500MB.");
    }
    if (unit.empty() && amount > 0 && (amount < kibibyte || amount != std::trunc(amount)))
        refuseBareSize(size);
    if (unit == "bytes") unit = "b";
    if (!unit.empty() && unit != "b") {
        const size_t power = std::string_view("kmgt").find(unit.front());
        const std::string_view rest = unit.substr(1);
        const bool binary = rest == "ib" || rest == "i";
        if (power == std::string_view::npos || !(binary || rest.empty() || rest == "b")) throw refusal();
        amount *= std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(power + 1));
    }
    if (!std::isfinite(amount) || amount < 0 || amount > 1e18) throw refusal();
    return std::llround(amount);
}

}  // namespace layerlane
