#include "core/generation/reply/tool_calls.h"

#include <optional>
#include <random>

#include "core/base/error.h"
#include "core/generation/reply/partial_text.h"

namespace layerlane {
namespace {

/// Null if it is not JSON.
Json jsonOrNull(std::string_view text) {
    try {
        return parseJson(text, "A call", DuplicateKeys::LastWins);
    } catch (const InputError&) {
        return {};
    }
}

/// Null unless `object` is an object with that member.
const Json& memberOrNull(const Json& object, const std::string& key) {
    static const Json null;
    const auto found = object.find(key);
    return found != object.end() ? *found : null;
}

/// Reads text from its start, and remembers whether anything that it found depended on where the text ends.
class CallScanner {
public:
    explicit CallScanner(std::string_view text) : rest_(text) {}

    bool hasRunOut() const { return hasRunOut_; }
    size_t bytesLeft() const { return rest_.size(); }

    /// This and the next two pass over white space first. This one takes nothing unless `word` comes next.
    bool take(std::string_view word) {
        const std::string_view next = withoutLeadingSpace(rest_);
        if (next.starts_with(word)) {
            rest_ = next.substr(word.size());
            return true;
        }
        hasRunOut_ = hasRunOut_ || word.starts_with(next);
        return false;
    }

    /// It may be empty.
    std::string takeName() {
        rest_ = withoutLeadingSpace(rest_);
        const size_t length = rest_.find_first_of(" \t\r\n<>[]{}()\"");
        hasRunOut_ = hasRunOut_ || length == std::string_view::npos;
        return std::string(takeBytes(std::min(length, rest_.size())));
    }

    /// An object or a list; null if neither comes next.
    Json takeJson() {
        rest_ = withoutLeadingSpace(rest_);
        if (!rest_.empty() && rest_.front() != '{' && rest_.front() != '[') return {};
        int64_t depth = 0;
        bool isInString = false;
        for (size_t at = 0; at < rest_.size(); ++at) {
            const char byte = rest_[at];
            if (byte == '"') isInString = !isInString;
            if (isInString && byte == '\\') ++at;
            if (isInString) continue;
            if (byte == '{' || byte == '[') ++depth;
            if ((byte == '}' || byte == ']') && --depth == 0) return jsonOrNull(takeBytes(at + 1));
        }
        hasRunOut_ = true;
        return {};
    }

    /// The text before `end`, which is taken too.
    std::optional<std::string_view> takeUntil(std::string_view end) {
        const size_t at = rest_.find(end);
        if (at != std::string_view::npos) return takeBytes(at + end.size()).substr(0, at);
        hasRunOut_ = true;
        return std::nullopt;
    }

private:
    std::string_view takeBytes(size_t count) {
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }

    std::string_view rest_;
    bool hasRunOut_ = false;
};

/// Each way of reading gives no calls if the text is not in its form.
class CallReader {
public:
    using Calls = std::vector<ToolCall>;

    CallReader(CallScanner& text, const Json& tools) : text_(text), tools_(tools) {}

    Calls read() {
        if (text_.take("[TOOL_CALLS]")) return afterMistralsOpener();
        if (text_.take("<|python_tag|>")) return callsIn(text_.takeJson());
        const bool isTagged = text_.take("<tool_call>");
        const bool isFunction = text_.take("<function=");
        if (!isTagged && !isFunction) return bareJson();
        Calls calls = isFunction ? afterFunctionTag() : callsIn(text_.takeJson());
        if (!calls.empty()) text_.take("</tool_call>");
        return calls;
    }

private:
    /// Null if it is not on offer.
    const Json& functionNamed(const std::string& name) const {
        static const Json null;
        for (const Json& tool : tools_) {
            const Json& function = memberOrNull(tool, "function");
            if (memberOrNull(function, "name") == name) return function;
        }
        return null;
    }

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

    /// Nothing marks it as a call but that it names a tool. Otherwise it is an answer in JSON.
    Calls bareJson() {
        const Calls calls = callIn(text_.takeJson());
        return calls.empty() || functionNamed(calls.front().name).is_null() ? Calls() : calls;
    }

    Calls afterMistralsOpener() {
        const std::string name = text_.takeName();
        if (name.empty()) return callsIn(text_.takeJson());
        if (text_.take("[CALL_ID]")) text_.takeName();
        text_.take("[ARGS]");
        return callOf(name, text_.takeJson());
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
        const Json& schemas = memberOrNull(memberOrNull(functionNamed(function), "parameters"), "properties");
        Json arguments = Json::object();
        while (text_.take("<parameter=")) {
            const std::string name = text_.takeName();
            const auto value = text_.take(">") ? text_.takeUntil("</parameter>") : std::nullopt;
            if (!value) return {};
            arguments[name] = typedAs(memberOrNull(schemas, name), *value);
        }
        return arguments;
    }

    static bool allowsText(const Json& schema) {
        const Json& type = memberOrNull(schema, "type");
        const Json& choices = memberOrNull(schema, schema.contains("anyOf") ? "anyOf" : "oneOf");
        return schema.is_null() || std::ranges::count(type, Json("string")) > 0 ||
               std::ranges::any_of(
                   choices, [](const Json& choice) { return memberOrNull(choice, "type") == "string"; });
    }

    /// A value in a tag has no quotes, so only its schema tells the text "1" from the number.
    static Json typedAs(const Json& schema, std::string_view text) {
        if (text.starts_with('\n')) text.remove_prefix(1);
        if (text.ends_with('\n')) text.remove_suffix(1);
        if (allowsText(schema)) return text;
        // The templates show earlier values as Python spells them.
        if (text == "True" || text == "False") return text == "True";
        if (text == "None" || text == "null") return {};
        const Json value = jsonOrNull(text);
        return value.is_null() ? Json(text) : value;
    }

    CallScanner& text_;
    const Json& tools_;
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
