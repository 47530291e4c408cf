#include <cmath>

#include "core/inputs/chat/jinja/filter_call.h"
#include "core/inputs/chat/jinja/numbers.h"
#include "core/inputs/chat/jinja/operators.h"

namespace layerlane::jinja {
namespace {

/// Nothing where Python's float() would fail, and the filters give their default.
std::optional<double> realOf(const Value& value) {
    if (value.is(Value::Kind::String)) return parseReal(value.text());
    if (value.isNumber() || value.is(Value::Kind::Undefined)) return value.asReal();
    return std::nullopt;
}

}  // namespace

Value absFilter(const FilterCall& call) {
    return calculateNumbers(call.subject, "*", Value::integer(std::signbit(call.subject.asReal()) ? -1 : 1));
}

Value floatFilter(const FilterCall& call) {
    const std::optional<double> number = realOf(call.subject);
    return number ? Value::real(*number) : call.arguments.bind({"default"}, Value::real(0))[0];
}

Value intFilter(const FilterCall& call) {
    Value fallback = call.arguments.bind({"default"}, Value::integer(0))[0];
    if (call.subject.isWhole()) return Value::integer(call.subject.number());
    const std::optional<double> number = realOf(call.subject);
    if (!number) return fallback;
    const Value whole = truncated(*number);
    // A float would lose the last digits of a long number.
    const auto exact =
        call.subject.is(Value::Kind::String) ? parseInteger(trimmed(call.subject.text())) : std::nullopt;
    return Value::integer(exact.value_or(whole.number()));
}

Value roundFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"precision", "method"});
    const int64_t decimals = given[0].is(Value::Kind::None) ? 0 : given[0].number();
    const std::string method = given[1].is(Value::Kind::None) ? "common" : given[1].text();
    const double number = call.subject.asReal();
    // Python rounds the number's exact value, and a half to the even digit, as printing does.
    const double nearest = parseReal(printedFixed(number, decimals)).value_or(number);
    if (method == "common")
        return call.subject.isWhole() ? Value::integer(call.subject.number()) : Value::real(nearest);
    if (method != "ceil" && method != "floor")
        throw Fault("rounds by the unknown method " + inQuotes(method));
    const double scale = std::pow(10.0, static_cast<double>(decimals));
    const Value scaled = truncated(method == "ceil" ? std::ceil(number * scale) : std::floor(number * scale));
    return Value::real(scaled.asReal() / scale);
}

Value sumFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"attribute", "start"});
    Value total = given[1].is(Value::Kind::None) ? Value::integer(0) : given[1];
    for (const Value& item : call.subject.elements())
        total = call.context.spent(calculate(total, "+", call.attributeOf(item, given[0])));
    return total;
}

}  // namespace layerlane::jinja
