#include <algorithm>

#include "core/inputs/chat/jinja/builtins.h"
#include "core/inputs/chat/jinja/formatting.h"
#include "core/inputs/chat/jinja/python_text.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

int64_t mostTimesOf(const Value& count) {
    return count.is(Value::Kind::None) ? -1 : count.number();
}

Value stripMethod(const std::string& text, Ends ends, const Arguments& arguments, Context& context) {
    const Value characters = arguments.bind({"chars"})[0];
    if (characters.is(Value::Kind::None)) return Value::string(std::string(stripped(text, ends)));
    context.spendOnSearch(text, characters.text());
    return Value::string(std::string(stripped(text, ends, characters.text())));
}

Value listOfTexts(const std::vector<std::string_view>& texts) {
    Items items;
    items.reserve(texts.size());
    for (const std::string_view text : texts) items.push_back(Value::string(std::string(text)));
    return Value::list(std::move(items));
}

/// find, rfind and count. A place counts characters, not bytes.
Value searchMethod(const std::string& name, std::string_view text, const Arguments& arguments,
                   Context& context) {
    const Value part = arguments.bind({"sub"})[0];
    context.spendOnSearch(text, part.text());
    if (name == "count") return Value::integer(std::ssize(splitAt(text, part.text(), -1)) - 1);
    const size_t at = name == "find" ? text.find(part.text()) : text.rfind(part.text());
    return Value::integer(at == std::string_view::npos ? -1 : std::ssize(charactersOf(text.substr(0, at))));
}

Value removalMethod(const std::string& text, Ends end, const Arguments& arguments) {
    const std::string affix = arguments.bind({"affix"})[0].text();
    if (end == Ends::Left) return Value::string(text.substr(text.starts_with(affix) ? affix.size() : 0));
    return Value::string(text.substr(0, text.size() - (text.ends_with(affix) ? affix.size() : 0)));
}

Value titleMethod(const std::string& text) {
    return Value::string(titled(text, [](std::string_view previous) {
        const std::string_view category = categoryOf(codePointOf(previous));
        return category != "Lu" && category != "Ll" && category != "Lt";
    }));
}

Value splitMethod(const std::string& text, const Arguments& arguments, Context& context) {
    const Items given = arguments.bind({"sep", "maxsplit"});
    const bool atSpaces = given[0].is(Value::Kind::None);
    if (!atSpaces) context.spendOnSearch(text, given[0].text());
    const int64_t most = mostTimesOf(given[1]);
    return listOfTexts(atSpaces ? splitAtSpaces(text, most) : splitAt(text, given[0].text(), most));
}

Value affixMethod(const std::string& text, Ends end, const Arguments& arguments) {
    const Value given = arguments.bind({"affix"})[0];
    const Items affixes = given.is(Value::Kind::Tuple) ? given.items() : Items{given};
    return Value::boolean(std::ranges::any_of(affixes, [&](const Value& affix) {
        return end == Ends::Left ? text.starts_with(affix.text()) : text.ends_with(affix.text());
    }));
}

Value joinMethod(const std::string& separator, const Arguments& arguments) {
    std::string text;
    std::string_view between;
    for (const Value& part : arguments.bind({"iterable"})[0].elements()) {
        appendBounded(text, std::exchange(between, separator));
        appendBounded(text, part.text());
    }
    return Value::string(std::move(text));
}

Value textMethod(const std::string& name, const std::string& text, const Arguments& arguments,
                 Context& context) {
    if (name == "strip") return stripMethod(text, Ends::Both, arguments, context);
    if (name == "lstrip") return stripMethod(text, Ends::Left, arguments, context);
    if (name == "rstrip") return stripMethod(text, Ends::Right, arguments, context);
    if (name == "split") return splitMethod(text, arguments, context);
    if (name == "startswith") return affixMethod(text, Ends::Left, arguments);
    if (name == "endswith") return affixMethod(text, Ends::Right, arguments);
    if (name == "join") return joinMethod(text, arguments);
    if (name == "lower") return Value::string(lowercased(text));
    if (name == "upper") return Value::string(uppercased(text));
    if (name == "capitalize") return Value::string(capitalized(text));
    if (name == "title") return titleMethod(text);
    if (name == "format") return Value::string(formattedWithBraces(text, arguments));
    if (name == "removeprefix") return removalMethod(text, Ends::Left, arguments);
    if (name == "removesuffix") return removalMethod(text, Ends::Right, arguments);
    if (name == "find" || name == "rfind" || name == "count")
        return searchMethod(name, text, arguments, context);
    if (name == "splitlines") {
        arguments.bind({});
        return listOfTexts(splitAtLines(text));
    }
    if (name != "replace") refuseConstruct("the method " + inQuotes(name));
    const Items given = arguments.bind({"old", "new", "count"});
    context.spendOnSearch(text, given[0].text());
    return Value::string(replaced(text, given[0].text(), given[1].text(), mostTimesOf(given[2])));
}

Value dictionaryMethod(const std::string& name, const Value& dictionary, const Arguments& arguments) {
    if (name == "get") {
        const Items given = arguments.bind({"key", "default"});
        const Value* member = dictionary.find(given[0]);
        return member != nullptr ? *member : given[1];
    }
    if (name == "keys") return Value::list(dictionary.elements());
    if (name != "items" && name != "values") refuseConstruct("the method " + inQuotes(name));
    Items items;
    for (const auto& [key, member] : dictionary.members())
        items.push_back(name == "items" ? Value::list({key, member}, Value::Kind::Tuple) : member);
    return Value::list(std::move(items));
}

}  // namespace

Value callMethod(const std::string& name, const Value& subject, const Arguments& arguments,
                 Context& context) {
    context.spend(subject.bytes());
    if (subject.is(Value::Kind::String))
        return context.spent(textMethod(name, subject.text(), arguments, context));
    if (subject.is(Value::Kind::Dictionary)) return dictionaryMethod(name, subject, arguments);
    if (subject.hasItems()) refuseConstruct(concat("the method ", inQuotes(name), " of a list"));
    subject.expect("text or a dictionary");
}

}  // namespace layerlane::jinja
