#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/inputs/chat/jinja/value.h"

// Python's numbers: their arithmetic, and their way to and from text.
namespace layerlane::jinja {

/// `symbol` is one of + - * / // % **.
Value calculateNumbers(const Value& left, std::string_view symbol, const Value& right);

/// Python's int() of a float, which drops the fraction.
Value truncated(double number);

/// Python's float() of text; nothing if it is no finite number.
std::optional<double> parseReal(std::string_view text);
/// The shortest text that reads back as the number, as repr() gives it.
std::string printedReal(double number);
/// With so many digits after the point, as "%.2f" gives it.
std::string printedFixed(double number, int64_t decimals);

}  // namespace layerlane::jinja
