#include "core/inputs/chat/template_values.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

Json callForTemplate(const ToolCall& call) {
    const std::string source = concat("The 'arguments' of the call of ", inQuotes(call.name));
    Json arguments = call.arguments.empty() ? Json::object() : parseJson(call.arguments, source);
    if (!arguments.is_object()) throw InputError(source + " must be a JSON object.");
    return {{"id", call.id},
            {"type", "function"},
            {"function", {{"name", call.name}, {"arguments", std::move(arguments)}}}};
}

/// Templates ask which keys a message has, so those with nothing to say are left out.
Json messageForTemplate(const ChatMessage& message) {
    Json json;
    // transformers gives the reasoning under both names.
    if (!message.reasoning.empty()) json["thinking"] = message.reasoning;
    json["role"] = message.role;
    json["content"] = message.content;
    if (!message.reasoning.empty()) json["reasoning_content"] = message.reasoning;
    for (const ToolCall& call : message.toolCalls) json["tool_calls"].push_back(callForTemplate(call));
    if (!message.toolCallId.empty()) json["tool_call_id"] = message.toolCallId;
    return json;
}

jinja::Value textForTemplate(const std::string& text) {
    if (!isValidUtf8(text)) throw InputError("A message is not valid UTF-8. Convert it to UTF-8 first.");
    return jinja::Value::string(text);
}

}  // namespace

jinja::Value valueForTemplate(const Json& json) {
    using jinja::Value;
    if (json.is_object()) {
        jinja::Members members;
        for (const auto& [key, member] : json.get_ref<const Json::object_t&>())
            members.emplace_back(textForTemplate(key), valueForTemplate(member));
        return Value::dictionary(members);
    }
    if (json.is_array()) {
        jinja::Items items;
        for (const Json& item : json) items.push_back(valueForTemplate(item));
        return Value::list(std::move(items));
    }
    if (json.is_string()) return textForTemplate(json.get_ref<const std::string&>());
    if (json.is_boolean()) return Value::boolean(json.get<bool>());
    const bool isTooLarge = json.is_number_unsigned() && json.get<uint64_t>() > uint64_t{INT64_MAX};
    if (json.is_number_float() || isTooLarge) return Value::real(json.get<double>());
    return json.is_number() ? Value::integer(json.get<int64_t>()) : Value();
}

jinja::Value messagesForTemplate(const std::vector<ChatMessage>& messages) {
    jinja::Items items;
    for (const ChatMessage& message : messages)
        items.push_back(valueForTemplate(messageForTemplate(message)));
    return jinja::Value::list(std::move(items));
}

}  // namespace layerlane
