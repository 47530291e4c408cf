#include "core/inputs/chat/jinja/operators.h"

#include <algorithm>

#include "core/inputs/chat/jinja/formatting.h"
#include "core/inputs/chat/jinja/numbers.h"
#include "core/inputs/chat/jinja/printing.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

template <typename Sequence>
Sequence repeatedSequence(const Sequence& sequence, int64_t count) {
    const size_t times = sequence.empty() ? 0 : std::clamp<int64_t>(count, 0, limit::valueBytes + 1);
    requireModestValue(times * sequence.size() * sizeof(sequence[0]));
    Sequence result;
    for (size_t i = 0; i < times; ++i) result.insert(result.end(), sequence.begin(), sequence.end());
    return result;
}

Value repeatedValue(const Value& value, int64_t count) {
    if (value.is(Value::Kind::String)) return Value::string(repeatedSequence(value.text(), count));
    return Value::list(repeatedSequence(value.items(), count), value.kind());
}

bool holds(const Value& whole, const Value& part, Context& context) {
    if (whole.is(Value::Kind::String)) {
        context.spendOnSearch(whole.text(), part.text());
        return whole.text().find(part.text()) != std::string::npos;
    }
    const Items elements = whole.elements();
    return std::ranges::find(elements, part) != elements.end();
}

std::vector<size_t> slicePositions(int64_t size, const Value& start, const Value& stop, const Value& step) {
    const int64_t stride = step.is(Value::Kind::None) ? 1 : step.number();
    if (stride == 0) throw Fault("takes a slice with a step of zero");
    const int64_t least = stride > 0 ? 0 : -1;
    const int64_t most = size + least;
    const auto place = [&](const Value& bound, int64_t usual) {
        if (bound.is(Value::Kind::None)) return usual;
        return std::clamp(bound.number() + (bound.number() < 0 ? size : 0), least, most);
    };
    const int64_t end = place(stop, stride > 0 ? most : least);
    std::vector<size_t> positions;
    for (int64_t at = place(start, stride > 0 ? least : most); stride > 0 ? at < end : at > end; at += stride)
        positions.push_back(at);
    return positions;
}

std::optional<size_t> positionOf(int64_t index, int64_t size) {
    if (index < -size || index >= size) return std::nullopt;
    return index < 0 ? index + size : index;
}

}  // namespace

Value calculate(const Value& left, std::string_view symbol, const Value& right) {
    const bool isText = left.is(Value::Kind::String);
    if (symbol == "%" && isText) return Value::string(formattedWithPercents(left.text(), right));
    if (symbol == "~") return Value::string(printed(left) + printed(right));
    if (symbol == "+" && isText) return Value::string(left.text() + right.text());
    if (symbol == "+" && left.hasItems()) {
        Items items = left.items();
        items.insert(items.end(), right.items().begin(), right.items().end());
        return Value::list(std::move(items), left.kind());
    }
    if (symbol == "*" && !left.isNumber()) return repeatedValue(left, right.number());
    if (symbol == "*" && !right.isNumber()) return repeatedValue(right, left.number());
    return calculateNumbers(left, symbol, right);
}

bool isLess(const Value& left, const Value& right) {
    if (left.is(Value::Kind::String)) return left.text() < right.text();
    if (left.hasItems()) {
        const auto [ours, theirs] = std::ranges::mismatch(left.items(), right.items());
        return theirs != right.items().end() && (ours == left.items().end() || isLess(*ours, *theirs));
    }
    return left.isWhole() && right.isWhole() ? left.number() < right.number()
                                             : left.asReal() < right.asReal();
}

bool compare(const Value& left, std::string_view symbol, const Value& right, Context& context) {
    if (symbol.ends_with("in"))
        return holds(context.spent(right), context.spent(left), context) == (symbol == "in");
    context.spend(std::min(left.bytes(), right.bytes()));
    if (symbol == "==" || symbol == "!=") return (left == right) == (symbol == "==");
    if (symbol == "<" || symbol == ">=") return isLess(left, right) == (symbol == "<");
    return isLess(right, left) == (symbol == ">");
}

Value itemOf(const Value& subject, const Value& key, Context& context) {
    using enum Value::Kind;
    context.spend(key.bytes());
    if (subject.is(Undefined)) subject.expect("");
    if (subject.is(Dictionary)) {
        if (const Value* member = subject.find(key)) return *member;
    } else if (subject.is(Namespace) && key.is(String)) {
        if (subject.variables().contains(key.text())) return subject.variables().at(key.text());
    } else if (subject.hasItems() && key.isWhole()) {
        if (const auto at = positionOf(key.number(), std::ssize(subject.items())))
            return subject.items()[*at];
    } else if (subject.is(String) && key.isWhole()) {
        context.spend(subject.bytes());
        const std::vector<std::string_view> characters = charactersOf(subject.text());
        if (const auto at = positionOf(key.number(), std::ssize(characters)))
            return Value::string(std::string(characters[*at]));
    }
    return Value::undefined(printed(key));
}

Value sliceOf(const Value& subject, const Value& start, const Value& stop, const Value& step) {
    if (subject.is(Value::Kind::String)) {
        const std::vector<std::string_view> characters = charactersOf(subject.text());
        std::string text;
        for (const size_t at : slicePositions(std::ssize(characters), start, stop, step))
            text += characters[at];
        return Value::string(std::move(text));
    }
    Items items;
    for (const size_t at : slicePositions(std::ssize(subject.items()), start, stop, step))
        items.push_back(subject.items()[at]);
    return Value::list(std::move(items), subject.kind());
}

}  // namespace layerlane::jinja
