#include "core/inputs/chat/jinja/numbers.h"

#include <array>
#include <charconv>
#include <cmath>

#include "core/inputs/chat/jinja/limits.h"
#include "core/inputs/chat/jinja/python_text.h"

namespace layerlane::jinja {
namespace {

void requireModestWhole(double magnitude) {
    constexpr double largest = 1e18;
    if (magnitude > largest) refuseConstruct("numbers beyond 10^18");
}

int64_t wholePower(int64_t base, int64_t exponent) {
    requireModestWhole(std::pow(std::abs(static_cast<double>(base)), static_cast<double>(exponent)));
    int64_t power = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2 == 1) power *= base;
        if (exponent > 1) base *= base;
    }
    return power;
}

int64_t calculateWholes(int64_t left, std::string_view symbol, int64_t right) {
    if (symbol == "**") return wholePower(left, right);
    const double first = std::abs(static_cast<double>(left));
    const double second = std::abs(static_cast<double>(right));
    requireModestWhole(symbol == "*" ? first * second : first + second);
    if (symbol == "+") return left + right;
    if (symbol == "-") return left - right;
    if (symbol == "*") return left * right;
    if (right == 0) throw Fault("divides by zero");
    // Python rounds quotients down, not towards zero.
    const int64_t quotient = left / right - (left % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
    return symbol == "//" ? quotient : left - quotient * right;
}

double calculateReals(double left, std::string_view symbol, double right) {
    if (symbol == "+") return left + right;
    if (symbol == "-") return left - right;
    if (symbol == "*") return left * right;
    if (symbol == "**") return std::pow(left, right);
    if (right == 0) throw Fault("divides by zero");
    if (symbol == "/") return left / right;
    // Python's remainder has the divisor's sign.
    double remainder = std::fmod(left, right);
    if (remainder != 0 && (remainder < 0) != (right < 0)) remainder += right;
    return symbol == "%" ? std::copysign(remainder, right) : std::round((left - remainder) / right);
}

template <typename... Format>
std::string charactersOfReal(double number, Format... format) {
    // The largest number has 309 digits before its point.
    std::array<char, 512> buffer{};
    return {buffer.data(),
            std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, format...).ptr};
}

}  // namespace

Value calculateNumbers(const Value& left, std::string_view symbol, const Value& right) {
    const double first = left.asReal();
    const double second = right.asReal();
    const bool staysWhole =
        left.isWhole() && right.isWhole() && symbol != "/" && (symbol != "**" || second >= 0);
    return staysWhole ? Value::integer(calculateWholes(left.number(), symbol, right.number()))
                      : Value::real(calculateReals(first, symbol, second));
}

Value truncated(double number) {
    requireModestWhole(std::abs(number));
    return Value::integer(static_cast<int64_t>(number));
}

std::optional<double> parseReal(std::string_view text) {
    std::string digits(stripped(text, Ends::Both));
    std::erase(digits, '_');
    if (digits.starts_with('+')) digits.erase(0, 1);
    double number = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    return error == std::errc() && stop == end && std::isfinite(number) ? std::optional(number)
                                                                        : std::nullopt;
}

std::string printedReal(double number) {
    if (number != 0 && (std::abs(number) < 1e-4 || std::abs(number) >= 1e16))
        return charactersOfReal(number, std::chars_format::scientific);
    const std::string text = charactersOfReal(number, std::chars_format::fixed);
    return text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string printedFixed(double number, int64_t decimals) {
    constexpr int64_t mostDecimals = 100;
    if (decimals < 0 || decimals > mostDecimals) refuseConstruct("a precision outside 0 to 100");
    return charactersOfReal(number, std::chars_format::fixed, static_cast<int>(decimals));
}

}  // namespace layerlane::jinja
