#include "core/inputs/chat/jinja/printing.h"

#include <algorithm>

#include "core/base/json.h"
#include "core/base/strings.h"
#include "core/inputs/chat/jinja/numbers.h"
#include "core/inputs/chat/jinja/operators.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

std::string escapedForPython(char32_t codePoint) {
    if (codePoint == '\n') return "\\n";
    if (codePoint == '\r') return "\\r";
    if (codePoint == '\t') return "\\t";
    const auto [prefix, digits] = codePoint <= 0xFF     ? std::pair("\\x", 2)
                                  : codePoint <= 0xFFFF ? std::pair("\\u", 4)
                                                        : std::pair("\\U", 8);
    std::string text = prefix;
    for (int digit = digits; digit-- > 0;) text += "0123456789abcdef"[(codePoint >> (4 * digit)) % 16];
    return text;
}

std::string quotedForPython(const std::string& text) {
    const char quote =
        text.find('\'') != std::string::npos && text.find('"') == std::string::npos ? '"' : '\'';
    std::string result(1, quote);
    for (const std::string_view character : charactersOf(text)) {
        const char32_t codePoint = codePointOf(character);
        const char category = categoryOf(codePoint).front();
        if (character.front() == quote || character == "\\") result += '\\';
        const bool visible = codePoint == ' ' || (category != 'C' && category != 'Z');
        result += visible ? std::string(character) : escapedForPython(codePoint);
    }
    return result + quote;
}

class JsonPrinter {
public:
    explicit JsonPrinter(const JsonStyle& style) : style_(style) {}

    std::string text;

    void print(const Value& value) {
        using enum Value::Kind;
        if (value.is(Dictionary)) {
            printMembers(value.members());
        } else if (value.is(List) || value.is(Tuple)) {
            printEach("[", value.items().size(), "]", [&](size_t index) { print(value.items()[index]); });
        } else if (value.is(String)) {
            appendBounded(text,
                          Json(value.text()).dump(-1, ' ', style_.asciiOnly, Json::error_handler_t::replace));
        } else {
            appendBounded(text, spelled(value));
        }
    }

private:
    static std::string spelled(const Value& value) {
        if (value.is(Value::Kind::None)) return "null";
        if (!value.isNumber()) value.expect("something that JSON can hold");
        return lowered(represented(value));
    }

    void printMembers(Members members) {
        if (style_.sortsKeys) std::ranges::sort(members, &isLess, &Members::value_type::first);
        printEach("{", members.size(), "}", [&](size_t index) {
            const auto& [key, member] = members[index];
            print(key.isWhole() ? Value::string(spelled(key)) : key);
            appendBounded(text, style_.afterKey);
            print(member);
        });
    }

    void printEach(const char* opening, size_t count, const char* closing,
                   const std::function<void(size_t)>& part) {
        text += opening;
        ++depth_;
        for (size_t index = 0; index < count; ++index) {
            if (index > 0) appendBounded(text, style_.betweenItems);
            startLine();
            part(index);
        }
        --depth_;
        if (count > 0) startLine();
        text += closing;
    }

    void startLine() {
        if (!style_.indent) return;
        text += '\n';
        for (int level = 0; level < depth_; ++level) appendBounded(text, *style_.indent);
    }

    const JsonStyle& style_;
    int depth_ = 0;
};

}  // namespace

std::string represented(const Value& value) {
    using enum Value::Kind;
    if (value.is(String)) return quotedForPython(value.text());
    if (value.is(Undefined)) return "Undefined";
    if (value.is(None)) return "None";
    if (value.is(Boolean)) return value.isTrue() ? "True" : "False";
    if (value.is(Integer)) return concat(value.number());
    if (value.is(Real)) return printedReal(value.asReal());
    std::vector<std::string> parts;
    if (value.is(Dictionary)) {
        for (const auto& [key, member] : value.members())
            parts.push_back(concat(represented(key), ": ", represented(member)));
        return concat("{", join(parts, ", "), "}");
    }
    if (!value.is(List) && !value.is(Tuple)) value.expect("something to print");
    for (const Value& item : value.items()) parts.push_back(represented(item));
    if (value.is(List)) return concat("[", join(parts, ", "), "]");
    return concat("(", join(parts, ", "), parts.size() == 1 ? ",)" : ")");
}

std::string printed(const Value& value) {
    if (value.is(Value::Kind::Undefined)) return "";
    return value.is(Value::Kind::String) ? value.text() : represented(value);
}

std::string printedAsJson(const Value& value, const JsonStyle& style) {
    JsonPrinter printer(style);
    printer.print(value);
    return std::move(printer.text);
}

}  // namespace layerlane::jinja
