#include <iomanip>
#include <sstream>

#include "core/inputs/chat/jinja/builtins.h"
#include "core/inputs/chat/jinja/printing.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {
namespace {

Value rangeFunction(const Arguments& arguments, Context& /*context*/) {
    const Items given = arguments.bind({"start", "stop", "step"});
    const bool hasStart = !given[1].is(Value::Kind::None);
    const int64_t stop = given[hasStart ? 1 : 0].number();
    const int64_t step = given[2].is(Value::Kind::None) ? 1 : given[2].number();
    if (step == 0) throw Fault("takes a range with a step of zero");
    Items numbers;
    for (int64_t at = hasStart ? given[0].number() : 0; step > 0 ? at < stop : at > stop; at += step) {
        requireModestValue(numbers.size() * sizeof(Value));
        numbers.push_back(Value::integer(at));
    }
    return Value::list(std::move(numbers));
}

Value dictionaryFunction(const Arguments& arguments, Context& /*context*/) {
    Members members = Arguments{arguments.positional}.bind({"members"}, Value::dictionary({}))[0].members();
    for (const auto& [name, value] : arguments.named) members.emplace_back(Value::string(name), value);
    return Value::dictionary(members);
}

Value namespaceFunction(const Arguments& arguments, Context& context) {
    const Value initial = context.spent(dictionaryFunction(arguments, context));
    Value made = context.newNamespace();
    for (const auto& [key, value] : initial.members()) made.variables()[key.text()] = value;
    return made;
}

Value raiseFunction(const Arguments& arguments, Context& /*context*/) {
    constexpr size_t longestReason = 400;
    const std::string reason = printed(arguments.bind({"message"})[0]);
    throw Fault(
        concat("refuses these messages: \"", printable(repairUtf8(reason.substr(0, longestReason))), "\""));
}

/// In English whatever the locale, as Python has it.
std::string formattedTime(const std::tm& time, const std::string& format) {
    std::string text;
    for (size_t at = 0; at < format.size(); ++at) {
        if (format[at] != '%') {
            text += format[at];
            continue;
        }
        const bool unpadded = format[at + 1] == '-';
        const std::string code = format.substr(at + (unpadded ? 2 : 1), 1);
        if (code.find_first_of("%ABFHIMSTYabdejmpy") != 0)
            refuseConstruct("the time format " + inQuotes(repairUtf8("%" + code)));
        std::ostringstream field;
        field.imbue(std::locale::classic());
        field << std::put_time(&time, ("%" + code).c_str());
        std::string part = field.str();
        while (unpadded && part.size() > 1 && (part.front() == '0' || part.front() == ' ')) part.erase(0, 1);
        text += part;
        at += unpadded ? 2 : 1;
    }
    return text;
}

}  // namespace

std::map<std::string, Function> globalFunctions(const std::tm& now) {
    return {{"dict", &dictionaryFunction},
            {"namespace", &namespaceFunction},
            {"raise_exception", &raiseFunction},
            {"range", &rangeFunction},
            {"strftime_now", [now](const Arguments& arguments, Context& context) {
                 const Value format = arguments.bind({"format"})[0];
                 context.spend(format.text().size() * kibibyte);  // Each code is slow.
                 return Value::string(formattedTime(now, format.text()));
             }}};
}

}  // namespace layerlane::jinja
