#include <algorithm>
#include <map>

#include "core/inputs/chat/jinja/builtins.h"
#include "core/inputs/chat/jinja/filter_call.h"
#include "core/inputs/chat/jinja/operators.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

struct KeyedItem {
    Value key;
    Value item;
};

/// Jinja compares text without regard to case, unless it is told otherwise.
std::vector<KeyedItem> withKeys(const FilterCall& call, const Items& items, const Value& attribute,
                                const Value& caseSensitive) {
    if (attribute.is(Value::Kind::String) && attribute.text().find(',') != std::string::npos)
        refuseConstruct("an order by several attributes");
    std::vector<KeyedItem> keyed;
    keyed.reserve(items.size());
    for (const Value& item : items) {
        const Value key = call.attributeOf(item, attribute);
        const bool folds = key.is(Value::Kind::String) && !caseSensitive.isTrue();
        keyed.push_back({folds ? Value::string(lowercased(key.text())) : key, item});
    }
    return keyed;
}

/// Items with equal keys keep their order, whichever way it sorts.
Items sortedByKey(const std::vector<KeyedItem>& keyed, bool descends, Context& context) {
    const auto comesFirst = [&](const Value& left, const Value& right) {
        return compare(left, descends ? ">" : "<", right, context);
    };
    std::multimap<Value, Value, decltype(comesFirst)> sorted(comesFirst);
    for (const auto& [key, item] : keyed) sorted.emplace(key, item);
    Items items;
    items.reserve(sorted.size());
    for (const auto& [key, item] : sorted) items.push_back(item);
    return items;
}

}  // namespace

Value dictsortFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"case_sensitive", "by", "reverse"});
    const std::string by = given[1].is(Value::Kind::None) ? "key" : given[1].text();
    if (by != "key" && by != "value") throw Fault("sorts a dictionary by " + inQuotes(by));
    const Value pairs = callMethod("items", call.subject, {}, call.context);
    return Value::list(
        sortedByKey(withKeys(call, pairs.items(), Value::integer(by == "key" ? 0 : 1), given[0]),
                    given[2].isTrue(), call.context));
}

Value extremeFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"case_sensitive", "attribute"});
    const Items items = sortedByKey(withKeys(call, call.subject.elements(), given[1], given[0]),
                                    call.name == "max", call.context);
    return items.empty() ? Value::undefined(call.name) : items.front();
}

Value sortFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"reverse", "case_sensitive", "attribute"});
    return Value::list(sortedByKey(withKeys(call, call.subject.elements(), given[2], given[1]),
                                   given[0].isTrue(), call.context));
}

Value uniqueFilter(const FilterCall& call) {
    const Items given = call.arguments.bind({"case_sensitive", "attribute"});
    Items seen;
    Items items;
    for (const KeyedItem& each : withKeys(call, call.subject.elements(), given[1], given[0])) {
        if (std::ranges::any_of(seen,
                                [&](const Value& key) { return compare(key, "==", each.key, call.context); }))
            continue;
        seen.push_back(each.key);
        items.push_back(each.item);
    }
    return Value::list(std::move(items), Value::Kind::Iterator);
}

}  // namespace layerlane::jinja
