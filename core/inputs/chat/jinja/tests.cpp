#include <algorithm>

#include "core/inputs/chat/jinja/builtins.h"
#include "core/inputs/chat/jinja/numbers.h"
#include "core/inputs/chat/jinja/operators.h"

namespace layerlane::jinja {

bool passesTest(const std::string& name, const Value& subject, const Arguments& arguments, Context& context) {
    using enum Value::Kind;
    static const std::map<std::string, std::vector<Value::Kind>> kinds{
        {"undefined", {Undefined}},
        {"none", {None}},
        {"boolean", {Boolean}},
        {"integer", {Integer}},
        {"float", {Real}},
        {"number", {Boolean, Integer, Real}},
        {"callable", {Undefined, Callable}},
        {"string", {String}},
        {"mapping", {Dictionary}},
        {"sequence", {Undefined, String, List, Tuple, Dictionary}},
        {"iterable", {Undefined, String, List, Tuple, Dictionary, Iterator}}};
    static const std::map<std::string, std::string> comparisons{
        {"==", "=="}, {"eq", "=="}, {"equalto", "=="}, {"!=", "!="}, {"ne", "!="},
        {"<", "<"},   {"lt", "<"},  {"<=", "<="},      {"le", "<="}, {">", ">"},
        {"gt", ">"},  {">=", ">="}, {"ge", ">="},      {"in", "in"}};
    if (const auto found = kinds.find(name); found != kinds.end())
        return std::ranges::count(found->second, subject.kind()) > 0;
    if (const auto found = comparisons.find(name); found != comparisons.end())
        return compare(subject, found->second, arguments.bind({"other"})[0], context);
    if (name == "defined") return !subject.is(Undefined);
    if (name == "true" || name == "false") return subject.is(Boolean) && subject.isTrue() == (name == "true");
    if (name == "even" || name == "odd") return (subject.number() % 2 == 0) == (name == "even");
    if (name == "divisibleby") return !calculateNumbers(subject, "%", arguments.bind({"num"})[0]).isTrue();
    refuseConstruct("the test " + inQuotes(name));
}

}  // namespace layerlane::jinja
