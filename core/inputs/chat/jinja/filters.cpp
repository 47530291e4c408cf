#include <algorithm>

#include "core/inputs/chat/jinja/builtins.h"
#include "core/inputs/chat/jinja/filter_call.h"
#include "core/inputs/chat/jinja/operators.h"
#include "core/inputs/chat/jinja/printing.h"
#include "core/inputs/chat/jinja/python_text.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

Value textFilter(const FilterCall& call) {
    return callMethod(call.name == "trim" ? "strip" : call.name, Value::string(printed(call.subject)),
                      call.arguments, call.context);
}

Value stringFilter(const FilterCall& call) {
    return Value::string(printed(call.subject));
}

Value formatFilter(const FilterCall& call) {
    Members named;
    for (const auto& [name, value] : call.arguments.named) named.emplace_back(Value::string(name), value);
    return calculate(stringFilter(call), "%",
                     named.empty() ? Value::list(call.arguments.positional, Value::Kind::Tuple)
                                   : Value::dictionary(named));
}

/// Unlike Python's method, it starts a word only after a space, a hyphen or a bracket.
Value titleFilter(const FilterCall& call) {
    return Value::string(titled(printed(call.subject), [](std::string_view previous) {
        return previous.find_first_of("-({[<") == 0 || stripped(previous, Ends::Left).empty();
    }));
}

Value indentFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"width", "first", "blank"});
    const Value width = given[0].is(Value::Kind::None) ? Value::integer(4) : given[0];
    const Value indent = width.isWhole() ? calculate(Value::string(" "), "*", width) : width;
    const std::string whole = call.subject.text() + "\n";
    std::string text;
    bool isFirst = true;
    for (const std::string_view line : splitAtLines(whole)) {
        if (!isFirst) text += '\n';
        if (isFirst ? given[1].isTrue() : given[2].isTrue() || !line.empty())
            appendBounded(text, indent.text());
        appendBounded(text, line);
        isFirst = false;
    }
    return Value::string(std::move(text));
}

Value lengthFilter(const FilterCall& call) {
    if (call.subject.is(Value::Kind::String))
        return Value::integer(std::ssize(charactersOf(call.subject.text())));
    return Value::integer(call.subject.hasItems() ? std::ssize(call.subject.items())
                                                  : std::ssize(call.subject.elements()));
}

Value defaultFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"default_value", "boolean"}, Value::string(""));
    const bool lacking = given[1].isTrue() ? !call.subject.isTrue() : call.subject.is(Value::Kind::Undefined);
    return lacking ? given[0] : call.subject;
}

Value endFilter(const FilterCall& call) {
    return itemOf(Value::list(call.subject.elements()), Value::integer(call.name == "first" ? 0 : -1),
                  call.context);
}

Value listFilter(const FilterCall& call) {
    return Value::list(call.subject.elements());
}

Value reverseFilter(const FilterCall& call) {
    const bool isText = call.subject.is(Value::Kind::String);
    return sliceOf(isText ? call.subject : Value::list(call.subject.elements(), Value::Kind::Iterator), {},
                   {}, Value::integer(-1));
}

Value itemsFilter(const FilterCall& call) {
    const bool absent = call.subject.is(Value::Kind::Undefined);
    return Value::list(absent ? Items() : callMethod("items", call.subject, {}, call.context).items(),
                       Value::Kind::Iterator);
}

Value joinFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"d", "attribute"});
    Items parts;
    for (const Value& item : call.subject.elements())
        parts.push_back(call.context.spent(Value::string(printed(call.attributeOf(item, given[1])))));
    const Value separator = Value::string(given[0].is(Value::Kind::None) ? "" : printed(given[0]));
    return callMethod("join", separator, {{Value::list(std::move(parts))}}, call.context);
}

/// select, reject, selectattr and rejectattr.
Value choosingFilter(const FilterCall& call) {
    const Items& given = call.arguments.positional;
    const size_t testAt = call.name.ends_with("attr") ? 1 : 0;
    const bool hasTest = given.size() > testAt;
    const Arguments rest =
        given.empty() && testAt == 0 ? Arguments() : call.argumentsAfter(hasTest ? testAt : 0);
    Items chosen;
    for (const Value& item : call.subject.isTrue() ? call.subject.elements() : Items()) {
        const Level level = call.context.step();
        const Value tested = testAt == 0 ? item : call.attributeOf(item, given[0]);
        const bool passes =
            hasTest ? passesTest(given[testAt].text(), tested, rest, call.context) : tested.isTrue();
        if (passes == call.name.starts_with("select")) chosen.push_back(item);
    }
    return Value::list(std::move(chosen), Value::Kind::Iterator);
}

Value mapFilter(const FilterCall& call) {
    const auto mapped = [&](const Value& item) {
        const Level level = call.context.step();
        if (!call.arguments.positional.empty()) {
            call.context.spend((call.arguments.positional.size() + call.arguments.named.size()) *
                               sizeof(Value));
            return applyFilter(call.arguments.positional[0].text(), item, call.argumentsAfter(0),
                               call.context);
        }
        const Items given = call.arguments.bind({"attribute", "default"});
        const Value attribute = call.attributeOf(item, given[0]);
        return attribute.is(Value::Kind::Undefined) && !given[1].is(Value::Kind::None) ? given[1] : attribute;
    };
    Items items = call.subject.isTrue() ? call.subject.elements() : Items();
    std::ranges::transform(items, items.begin(), mapped);
    return Value::list(std::move(items), Value::Kind::Iterator);
}

Value jsonFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
    JsonStyle style{.asciiOnly = given[0].isTrue(), .sortsKeys = given[3].isTrue()};
    if (!given[1].is(Value::Kind::None)) {
        style.indent =
            call.context.spent(given[1].isWhole() ? calculate(Value::string(" "), "*", given[1]) : given[1])
                .text();
        style.betweenItems = ",";
    }
    if (!given[2].is(Value::Kind::None)) {
        style.betweenItems = call.context.spent(itemOf(given[2], Value::integer(0), call.context)).text();
        style.afterKey = call.context.spent(itemOf(given[2], Value::integer(1), call.context)).text();
    }
    return Value::string(printedAsJson(call.subject, style));
}

}  // namespace

Arguments FilterCall::argumentsAfter(size_t index) const {
    const Items& given = arguments.positional;
    if (index >= given.size()) throw Fault(concat("passes too few arguments to ", inQuotes(name)));
    return {{given.begin() + static_cast<ptrdiff_t>(index) + 1, given.end()}, arguments.named};
}

Value FilterCall::attributeOf(Value item, const Value& path) const {
    if (path.is(Value::Kind::None)) return item;
    for (const std::string& key : split(printed(context.spent(path)), '.')) {
        const std::optional<int64_t> index = parseInteger(key);
        item = itemOf(item, index ? Value::integer(*index) : Value::string(key), context);
    }
    return item;
}

Value applyFilter(const std::string& name, const Value& subject, const Arguments& arguments,
                  Context& context) {
    static const std::map<std::string, Value (*)(const FilterCall&)> filters{
        {"abs", &absFilter},         {"capitalize", &textFilter},
        {"count", &lengthFilter},    {"d", &defaultFilter},
        {"default", &defaultFilter}, {"dictsort", &dictsortFilter},
        {"first", &endFilter},       {"float", &floatFilter},
        {"format", &formatFilter},   {"indent", &indentFilter},
        {"int", &intFilter},         {"items", &itemsFilter},
        {"join", &joinFilter},       {"last", &endFilter},
        {"length", &lengthFilter},   {"list", &listFilter},
        {"lower", &textFilter},      {"map", &mapFilter},
        {"max", &extremeFilter},     {"min", &extremeFilter},
        {"reject", &choosingFilter}, {"rejectattr", &choosingFilter},
        {"replace", &textFilter},    {"reverse", &reverseFilter},
        {"round", &roundFilter},     {"safe", &stringFilter},
        {"select", &choosingFilter}, {"selectattr", &choosingFilter},
        {"sort", &sortFilter},       {"string", &stringFilter},
        {"sum", &sumFilter},         {"title", &titleFilter},
        {"tojson", &jsonFilter},     {"trim", &textFilter},
        {"unique", &uniqueFilter},   {"upper", &textFilter}};
    const auto found = filters.find(name);
    if (found == filters.end()) refuseConstruct("the filter " + inQuotes(name));
    // Templates take the length of the whole conversation at each of its messages.
    if (found->second != &lengthFilter || !subject.hasItems()) context.spend(subject.bytes());
    return context.spent(found->second({name, subject, arguments, context}));
}

}  // namespace layerlane::jinja
