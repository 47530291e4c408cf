#include "core/inputs/chat/jinja/formatting.h"

#include <algorithm>
#include <optional>

#include "core/base/strings.h"
#include "core/inputs/chat/jinja/limits.h"
#include "core/inputs/chat/jinja/numbers.h"
#include "core/inputs/chat/jinja/printing.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

/// How one value is laid out.
struct FieldFormat {
    std::string fill = " ";
    /// One of < > ^, or = to fill between a number's sign and its digits.
    char alignment = '<';
    int64_t width = 0;
    std::optional<int64_t> precision;
    /// One of s, d and f.
    char type = 's';
};

bool takePrefix(std::string_view& rest, std::string_view prefix) {
    if (!rest.starts_with(prefix)) return false;
    rest.remove_prefix(prefix.size());
    return true;
}

/// Takes all of `rest` if `end` lies past it.
std::string_view takeFirst(std::string_view& rest, size_t end) {
    const std::string_view taken = rest.substr(0, end);
    rest.remove_prefix(taken.size());
    return taken;
}

void takeWidthAndPrecision(std::string_view& rest, FieldFormat& format) {
    const auto takeCount = [&] {
        const std::string_view digits = takeFirst(rest, rest.find_first_not_of("0123456789"));
        const int64_t count = digits.empty() ? 0 : parseInteger(digits).value_or(INT64_MAX);
        requireModestValue(static_cast<size_t>(count));
        return count;
    };
    format.width = takeCount();
    if (takePrefix(rest, ".")) format.precision = takeCount();
}

std::string laidOut(const Value& value, const FieldFormat& format) {
    std::string text = format.type == 'f'   ? printedFixed(value.asReal(), format.precision.value_or(6))
                       : format.type == 'd' ? concat(value.number())
                                            : printed(value);
    if (format.precision && format.type == 'd') refuseConstruct("a precision for a whole number");
    const std::vector<std::string_view> characters = charactersOf(text);
    int64_t length = std::ssize(characters);
    if (format.precision && format.type == 's' && *format.precision < length) {
        length = *format.precision;
        text.resize(static_cast<size_t>(characters[length].data() - text.data()));
    }
    const int64_t spare = std::max<int64_t>(format.width - length, 0);
    const int64_t before = format.alignment == '<' ? 0 : format.alignment == '^' ? spare / 2 : spare;
    const size_t sign = format.alignment == '=' && text.starts_with('-') ? 1 : 0;
    std::string field = text.substr(0, sign);
    for (int64_t count = 0; count < before; ++count) field += format.fill;
    field += text.substr(sign);
    for (int64_t count = before; count < spare; ++count) field += format.fill;
    return field;
}

/// `written` is what follows the colon in "{:>8.2f}".
std::string laidOutByBraces(const Value& value, std::string_view written) {
    if (written.empty()) return printed(value);
    FieldFormat format{.alignment = value.isNumber() ? '>' : '<', .type = value.isWhole() ? 'd' : 's'};
    std::string_view rest = written;
    const auto startsWithAlignment = [](std::string_view text) { return text.find_first_of("<>^") == 0; };
    if (const size_t first = firstCharacter(rest).size(); startsWithAlignment(rest.substr(first)))
        format.fill = takeFirst(rest, first);
    if (startsWithAlignment(rest)) {
        format.alignment = takeFirst(rest, 1).front();
    } else if (value.isNumber() && takePrefix(rest, "0")) {
        format.fill = "0";
        format.alignment = '=';
    }
    const bool hasStrayZero = rest.starts_with('0');
    takeWidthAndPrecision(rest, format);
    if (rest.find_first_of("sdf") == 0) format.type = takeFirst(rest, 1).front();
    if (!rest.empty() || hasStrayZero || (format.type == 's' && !value.is(Value::Kind::String)))
        refuseConstruct("the format " + inQuotes(written));
    return laidOut(value, format);
}

/// An empty name stands for the next argument that has none.
const Value& argumentOfField(std::string_view name, const Arguments& arguments, int64_t& unnamed) {
    if (name.find_first_of(".[{") != std::string_view::npos) refuseConstruct("the field " + inQuotes(name));
    const std::optional<int64_t> index = name.empty() ? unnamed++ : parseInteger(name);
    if (index && *index >= 0 && *index < std::ssize(arguments.positional))
        return arguments.positional[*index];
    for (const auto& [key, value] : arguments.named) {
        if (key == name) return value;
    }
    throw Fault("formats text with too few values");
}

std::string filledBraces(std::string_view field, const Arguments& arguments, int64_t& unnamed) {
    Value value = argumentOfField(takeFirst(field, field.find_first_of("!:")), arguments, unnamed);
    if (takePrefix(field, "!r")) {
        value = Value::string(represented(value));
    } else if (takePrefix(field, "!s")) {
        value = Value::string(printed(value));
    }
    takePrefix(field, ":");
    return laidOutByBraces(value, field);
}

/// Takes a field such as "-8.2f" off the start of `rest`.
std::string filledPercent(std::string_view& rest, const Value& value) {
    const std::string_view flags = takeFirst(rest, rest.find_first_not_of("-0"));
    FieldFormat format{.alignment = flags.find('-') == std::string_view::npos ? '>' : '<'};
    takeWidthAndPrecision(rest, format);
    const std::string_view type = takeFirst(rest, firstCharacter(rest).size());
    if (type == "s") return laidOut(value, format);
    if (type == "r") return laidOut(Value::string(represented(value)), format);
    if (type != "d" && type != "i" && type != "f")
        refuseConstruct("the format " + inQuotes(concat("%", type)));
    if (!flags.empty() && format.alignment == '>') {
        format.fill = "0";
        format.alignment = '=';
    }
    format.type = type == "f" ? 'f' : 'd';
    return laidOut(type == "f" || value.isWhole() ? value : truncated(value.asReal()), format);
}

}  // namespace

std::string formattedWithBraces(std::string_view pattern, const Arguments& arguments) {
    std::string text;
    int64_t unnamed = 0;
    while (true) {
        appendBounded(text, takeFirst(pattern, pattern.find_first_of("{}")));
        if (pattern.empty()) return text;
        if (pattern.starts_with("{{") || pattern.starts_with("}}")) {
            text += takeFirst(pattern, 2).front();
            continue;
        }
        const size_t end = pattern.find('}');
        if (end == 0 || end == std::string_view::npos) throw Fault("formats text that has a lone brace");
        appendBounded(text, filledBraces(takeFirst(pattern, end + 1).substr(1, end - 1), arguments, unnamed));
    }
}

std::string formattedWithPercents(std::string_view pattern, const Value& values) {
    const Items given = values.is(Value::Kind::Tuple) ? values.items() : Items{values};
    size_t used = 0;
    const auto takeValue = [&]() -> const Value& {
        const Value* value = nullptr;
        if (takePrefix(pattern, "(")) {
            value = values.find(Value::string(std::string(takeFirst(pattern, pattern.find(')')))));
            takePrefix(pattern, ")");
        } else if (used < given.size()) {
            value = &given[used++];
        }
        if (value == nullptr) throw Fault("formats text with too few values");
        return *value;
    };
    std::string text;
    while (true) {
        appendBounded(text, takeFirst(pattern, pattern.find('%')));
        if (!takePrefix(pattern, "%")) break;
        appendBounded(text, takePrefix(pattern, "%") ? "%" : filledPercent(pattern, takeValue()));
    }
    if (used < given.size() && !values.is(Value::Kind::Dictionary))
        throw Fault("formats text with too many values");
    return text;
}

}  // namespace layerlane::jinja
