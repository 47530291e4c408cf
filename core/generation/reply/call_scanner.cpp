#include "core/generation/reply/call_scanner.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/generation/reply/partial_text.h"

namespace layerlane {
namespace {

constexpr int deepestLiteral = 64;

/// How JSON writes what Python writes as a backslash and `letter`.
std::string escapeInJson(char letter) {
    if (letter == '\'') return "'";
    if (letter == 'x') return "\\u00";
    const bool isShared = std::string_view("\"\\bfnrtu").find(letter) != std::string_view::npos;
    return concat(isShared ? "\\" : "\\\\", letter);
}

std::string characterInJson(char byte) {
    return byte == '"' ? "\\\"" : byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : std::string(1, byte);
}

std::optional<Json> unlessNull(Json value) {
    return value.is_null() ? std::nullopt : std::optional<Json>(std::in_place, std::move(value));
}

}  // namespace

Json jsonOrNull(std::string_view text) {
    try {
        return parseJson(text, "A call", DuplicateKeys::LastWins);
    } catch (const InputError&) {
        return {};
    }
}

bool CallScanner::take(std::string_view word) {
    const std::string_view next = withoutLeadingSpace(rest_);
    if (next.starts_with(word)) {
        rest_ = next.substr(word.size());
        return true;
    }
    hasRunOut_ = hasRunOut_ || word.starts_with(next);
    return false;
}

std::string CallScanner::takeName(std::string_view moreEnds) {
    return std::string(takeWord(concat(spaceCharacters, "<>[]{}()\"", moreEnds)));
}

std::optional<std::string_view> CallScanner::takeUntil(std::string_view end) {
    const size_t at = rest_.find(end);
    if (at != std::string_view::npos) return takeBytes(at + end.size()).substr(0, at);
    hasRunOut_ = true;
    return std::nullopt;
}

Json CallScanner::takeJson() {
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

std::string_view CallScanner::takeBytes(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
}

std::string_view CallScanner::takeWord(std::string_view ends) {
    rest_ = withoutLeadingSpace(rest_);
    const size_t length = rest_.find_first_of(ends);
    hasRunOut_ = hasRunOut_ || length == std::string_view::npos;
    return withoutTrailingSpace(takeBytes(std::min(length, rest_.size())));
}

std::optional<Json> CallScanner::takeLiteral(int depth) {
    if (depth > deepestLiteral) return std::nullopt;
    if (std::optional<Json> text = takeQuoted()) return unlessNull(std::move(*text));
    if (take("{")) return unlessNull(takeMembers(':', "}", depth + 1));
    if (take("[")) return unlessNull(takeItems("]", depth + 1));
    if (take("(")) return unlessNull(takeItems(")", depth + 1));
    const std::string word = lowered(takeName(","));
    if (word == "none" || word == "null") return std::optional<Json>(std::in_place);
    return unlessNull(jsonOrNull(word));
}

Json CallScanner::takeMembers(char joiner, std::string_view end, int depth) {
    Json object = Json::object();
    while (!take(end)) {
        const std::optional<Json> quoted = takeQuoted();
        const Json key = quoted ? *quoted : Json(takeWord(concat(joiner, ",<>[]{}()\n")));
        if (!key.is_string() || !take({&joiner, 1})) return {};
        std::optional<Json> value = takeLiteral(depth);
        if (!value) return {};
        object[key.get<std::string>()] = std::move(*value);
        if (!take(",")) return take(end) ? object : Json();
    }
    return object;
}

Json CallScanner::takeItems(std::string_view end, int depth) {
    Json list = Json::array();
    while (!take(end)) {
        std::optional<Json> item = takeLiteral(depth);
        if (!item) return {};
        list.push_back(std::move(*item));
        if (!take(",")) return take(end) ? list : Json();
    }
    return list;
}

std::optional<Json> CallScanner::takeQuoted() {
    constexpr std::string_view gemmasQuote = "<|\"|>";
    if (take(gemmasQuote)) {
        const std::optional<std::string_view> text = takeUntil(gemmasQuote);
        return std::optional<Json>(std::in_place, text ? Json(*text) : Json());
    }
    for (const char quote : {'"', '\''}) {
        if (take({&quote, 1})) return std::optional<Json>(std::in_place, takePythonText(quote));
    }
    return std::nullopt;
}

Json CallScanner::takePythonText(char quote) {
    std::string json = "\"";
    for (size_t at = 0; at < rest_.size(); ++at) {
        if (rest_[at] == quote) {
            takeBytes(at + 1);
            return jsonOrNull(json + "\"");
        }
        const bool isEscape = rest_[at] == '\\' && at + 1 < rest_.size();
        at += isEscape ? 1 : 0;
        json += isEscape ? escapeInJson(rest_[at]) : characterInJson(rest_[at]);
    }
    hasRunOut_ = true;
    return {};
}

}  // namespace layerlane
