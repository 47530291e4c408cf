#include "core/generation/reply/offered_tools.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/generation/reply/call_scanner.h"

namespace layerlane {
namespace {

bool allowsText(const Json& schema) {
    const Json& type = memberOrNull(schema, "type");
    const Json& choices = memberOrNull(schema, schema.contains("anyOf") ? "anyOf" : "oneOf");
    return schema.is_null() || std::ranges::count(type, Json("string")) > 0 ||
           (type.is_null() && std::ranges::any_of(memberOrNull(schema, "enum"), &Json::is_string)) ||
           std::ranges::any_of(choices,
                               [](const Json& choice) { return memberOrNull(choice, "type") == "string"; });
}

}  // namespace

const Json& memberOrNull(const Json& object, const std::string& key) {
    static const Json null;
    const auto found = object.find(key);
    return found != object.end() ? *found : null;
}

const Json& OfferedTools::functionNamed(const std::string& name) const {
    static const Json null;
    for (const Json& tool : tools_) {
        const Json& function = memberOrNull(tool, "function");
        if (memberOrNull(function, "name") == name) return function;
    }
    return null;
}

Json OfferedTools::typed(const std::string& function, const std::string& argument,
                         std::string_view text) const {
    const Json& schemas = memberOrNull(memberOrNull(functionNamed(function), "parameters"), "properties");
    if (allowsText(memberOrNull(schemas, argument))) return text;
    if (Json value = jsonOrNull(text); !value.is_null()) return value;
    // Some templates show earlier values as Python spells them.
    CallScanner python(trimmed(text));
    const std::optional<Json> value = python.takeLiteral();
    return value && python.bytesLeft() == 0 ? *value : Json(text);
}

}  // namespace layerlane
