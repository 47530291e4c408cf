#include "core/generation/reply/tool_calls.h"

#include <optional>
#include <random>

#include "core/base/strings.h"
#include "core/generation/reply/call_scanner.h"
#include "core/generation/reply/offered_tools.h"

namespace layerlane {
namespace {

/// Each way of reading gives no calls if the text is not in its form. Where a section holds several calls,
/// each is read by itself, with the section's opening or closing if that is next to it.
class CallReader {
public:
    using Calls = std::vector<ToolCall>;

    CallReader(CallScanner& text, const Json& tools) : text_(text), tools_(tools) {}

    Calls read() {
        if (text_.take("[TOOL_CALLS]")) return afterMistralsOpener();
        if (text_.take("<|python_tag|>")) return callsIn(text_.takeJson());
        if (text_.take("<|python_start|>")) return afterLlama4sOpener();
        if (text_.take("<|tool_call>")) return afterGemmasOpener();
        if (text_.take("<tool_call>")) return afterCallTag();
        if (text_.take("<function=")) return closedBy("</tool_call>", afterFunctionTag());
        text_.take("<|tool_calls_section_begin|>");
        if (text_.take("<|tool_call_begin|>"))
            return closedBy("<|tool_calls_section_end|>", afterKimisOpener());
        text_.take("<｜tool▁calls▁begin｜>");
        if (text_.take("<｜tool▁call▁begin｜>"))
            return closedBy("<｜tool▁calls▁end｜>", afterDeepSeeksOpener());
        text_.take("<minimax:tool_call>");
        if (text_.take("<invoke name=")) return closedBy("</minimax:tool_call>", afterInvokeTag(""));
        if (!text_.take("<｜DSML｜function_calls>")) text_.take("<｜DSML｜tool_calls>");
        if (text_.take("<｜DSML｜invoke name="))
            return closedBy("</｜DSML｜tool_calls>",
                            closedBy("</｜DSML｜function_calls>", afterInvokeTag("｜DSML｜")));
        return text_.take("[") ? pythonCalls() : bareJson();
    }

private:
    static Calls callOf(const std::string& name, const Json& arguments) {
        if (name.empty() || !arguments.is_object()) return {};
        return {{"", name, dumpJson(arguments)}};
    }

    static Calls callIn(const Json& object) {
        const Json& name = memberOrNull(object, "name");
        if (!name.is_string()) return {};
        Json arguments = memberOrNull(object, object.contains("arguments") ? "arguments" : "parameters");
        if (arguments.is_string()) arguments = jsonOrNull(arguments.get<std::string>());
        return callOf(name.get<std::string>(), object.size() == 1 ? Json::object() : arguments);
    }

    /// One object with a name and arguments, or a list of them.
    static Calls callsIn(const Json& json) {
        if (!json.is_array()) return callIn(json);
        Calls calls;
        for (const Json& item : json) {
            const Calls one = callIn(item);
            if (one.empty()) return {};
            calls.push_back(one.front());
        }
        return calls;
    }

    static std::string_view withoutOuterLineEnds(std::string_view text) {
        if (text.starts_with('\n')) text.remove_prefix(1);
        if (text.ends_with('\n')) text.remove_suffix(1);
        return text;
    }

    /// Takes `closing` too, if it follows the calls.
    Calls closedBy(std::string_view closing, Calls calls) {
        if (!calls.empty()) text_.take(closing);
        return calls;
    }

    /// Nothing marks it as a call but that it names a tool. Otherwise it is an answer in JSON.
    Calls bareJson() {
        const Calls calls = callIn(text_.takeJson());
        return calls.empty() || !tools_.has(calls.front().name) ? Calls() : calls;
    }

    /// What follows the bracket in [f(a=1), g()]. Each must be a tool, since nothing else marks it.
    Calls pythonCalls() {
        Calls calls;
        do {
            const std::string name = text_.takeName();
            if (!tools_.has(name) || !text_.take("(")) return {};
            const Calls one = callOf(name, text_.takeMembers('=', ")"));
            if (one.empty()) return {};
            calls.push_back(one.front());
        } while (text_.take(","));
        return text_.take("]") ? calls : Calls();
    }

    Calls afterLlama4sOpener() {
        text_.take("<|python_end|>");
        return closedBy("<|python_end|>", text_.take("[") ? pythonCalls() : callIn(text_.takeJson()));
    }

    Calls afterMistralsOpener() {
        const std::string name = text_.takeName();
        if (name.empty()) return callsIn(text_.takeJson());
        if (text_.take("[CALL_ID]")) text_.takeName();
        text_.take("[ARGS]");
        return callOf(name, text_.takeJson());
    }

    Calls afterGemmasOpener() {
        if (!text_.take("call:")) return {};
        const std::string name = text_.takeName();
        return text_.take("{") ? closedBy("<tool_call|>", callOf(name, text_.takeMembers(':', "}")))
                               : Calls();
    }

    /// Kimi writes an id such as functions.f:0, and must be shown the same one with the result.
    Calls afterKimisOpener() {
        constexpr std::string_view space = "functions.";
        const std::string id = text_.takeName();
        if (!text_.take("<|tool_call_argument_begin|>")) return {};
        const std::string name = id.substr(id.starts_with(space) ? space.size() : 0);
        Calls calls = callOf(name.substr(0, name.rfind(':')), text_.takeJson());
        if (!calls.empty() && name.find(':') != std::string::npos) calls.front().id = id;
        return closedBy("<|tool_call_end|>", std::move(calls));
    }

    /// V3.1 writes the name before the separator. V3 and R1 write it after, and fence the arguments.
    Calls afterDeepSeeksOpener() {
        const std::string before = text_.takeName();
        if (!text_.take("<｜tool▁sep｜>")) return {};
        const std::string after = text_.takeName("`");
        text_.take("```json");
        return closedBy("<｜tool▁call▁end｜>",
                        closedBy("```", callOf(after.empty() ? before : after, text_.takeJson())));
    }

    /// Qwen2.5 goes on with JSON, Qwen3-Coder with a function's tag, and GLM with the function's name.
    Calls afterCallTag() {
        if (text_.take("<function=")) return closedBy("</tool_call>", afterFunctionTag());
        const std::string name = text_.takeName();
        if (name.empty()) return closedBy("</tool_call>", callsIn(text_.takeJson()));
        Json arguments = Json::object();
        while (text_.take("<arg_key>")) {
            const auto key = text_.takeUntil("</arg_key>");
            const auto value =
                key && text_.take("<arg_value>") ? text_.takeUntil("</arg_value>") : std::nullopt;
            if (!key || !value) return {};
            const std::string argument(trimmed(*key));
            arguments[argument] = tools_.typed(name, argument, *value);
        }
        const bool isCall = (!arguments.empty() || tools_.has(name)) && text_.take("</tool_call>");
        return isCall ? callOf(name, arguments) : Calls();
    }

    /// The arguments are either a JSON object, or each in a tag of its own.
    Calls afterFunctionTag() {
        const std::string name = text_.takeName();
        if (!text_.take(">")) return {};
        Json arguments = text_.takeJson();
        if (arguments.is_null()) arguments = taggedArguments(name);
        return text_.take("</function>") ? callOf(name, arguments) : Calls();
    }

    Json taggedArguments(const std::string& function) {
        Json arguments = Json::object();
        while (text_.take("<parameter=")) {
            const std::string name = text_.takeName();
            const auto value = text_.take(">") ? text_.takeUntil("</parameter>") : std::nullopt;
            if (!value) return {};
            arguments[name] = tools_.typed(function, name, withoutOuterLineEnds(*value));
        }
        return arguments;
    }

    /// The value of a tag's attribute; empty if none comes next.
    std::string attribute() {
        return std::string(text_.take("\"") ? text_.takeUntil("\"").value_or("") : "");
    }

    /// MiniMax's form, or DeepSeek's, whose tags start with `mark` and say whether each value is text.
    Calls afterInvokeTag(std::string_view mark) {
        const std::string function = attribute();
        if (!text_.take(">")) return {};
        Json arguments = Json::object();
        while (text_.take(concat("<", mark, "parameter name="))) {
            const std::string name = attribute();
            const std::string isText = text_.take("string=") ? attribute() : "";
            const auto value =
                text_.take(">") ? text_.takeUntil(concat("</", mark, "parameter>")) : std::nullopt;
            if (!value) return {};
            const Json json = isText == "false" ? jsonOrNull(*value) : Json();
            const bool isJson = !json.is_null() || (isText == "false" && trimmed(*value) == "null");
            arguments[name] = isText == "true" ? Json(*value)
                              : isJson         ? json
                                               : tools_.typed(function, name, *value);
        }
        return text_.take(concat("</", mark, "invoke>")) ? callOf(function, arguments) : Calls();
    }

    CallScanner& text_;
    OfferedTools tools_;
};

}  // namespace

CallReading readToolCalls(std::string_view text, const Json& tools, bool isWhole) {
    CallScanner scanner(text);
    std::vector<ToolCall> calls = CallReader(scanner, tools).read();
    if (scanner.hasRunOut() && !isWhole) return {.needsMore = true};
    return {.calls = std::move(calls), .bytes = text.size() - scanner.bytesLeft()};
}

std::string randomIdentifier(size_t length) {
    constexpr std::string_view alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    std::random_device entropy;
    std::uniform_int_distribution<size_t> pick(0, alphabet.size() - 1);
    std::string identifier;
    while (identifier.size() < length) identifier += alphabet[pick(entropy)];
    return identifier;
}

}  // namespace layerlane
