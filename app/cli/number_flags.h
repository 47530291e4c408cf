#pragma once

#include <CLI/CLI.hpp>

#include <charconv>
#include <cstdint>
#include <string>

#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/base/units.h"

namespace layerlane::cli {

/// Rewrites a count in plain decimal digits. CLI11 by itself would take 010 for eight.
inline CLI::Validator numberBetween(int64_t least, int64_t most) {
    const auto rewrite = [least, most](std::string& text) {
        const auto count = parseCount(text);
        if (!count) return concat(inQuotes(text), " is not a count. Write it like 8, 4096 or 32k");
        if (*count < least || *count > most)
            return concat("Value ", text, " not in range ", least, " to ", most);
        text = concat(*count);
        return std::string();
    };
    return {rewrite, ""};
}

/// Refuses a decimal comma by name, and NaN, which CLI11 finds to be in any range.
inline CLI::Validator fractionBetween(double least, double most) {
    const auto check = [least, most](const std::string& text) {
        const char* end = text.data() + text.size();
        double value = 0;
        const auto [stop, error] = std::from_chars(text.data(), end, value);
        if (error != std::errc() || stop != end)
            return concat(inQuotes(text), " is not a number. Write it like 0.7, with a point");
        if (value >= least && value <= most) return std::string();
        return concat("Value ", text, " not in range ", formatNumber(least), " to ", formatNumber(most));
    };
    return {check, ""};
}

}  // namespace layerlane::cli
