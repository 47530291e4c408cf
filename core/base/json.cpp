#include "core/base/json.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/control_characters.h"
#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr size_t deepestNesting = 100;
constexpr int64_t mostJsonValues = 5'000'000;

/// What to do about a syntax error that was met after reading so many bytes. The usual slips of a file that
/// was typed or pasted are named, since the parser only speaks of an unexpected token.
std::string_view remedyForSyntax(std::string_view text, size_t bytesRead) {
    if (trimmed(text).empty()) return "It is empty. Restore it from a good copy.";
    const size_t at = std::clamp<size_t>(bytesRead, 1, text.size()) - 1;
    if (text[at] == '`') return "Remove the code fence around it.";
    if (text[at] == '/' || text[at] == '#') return "Remove the comment, which JSON does not allow.";
    if (text[at] == '\'') return "JSON needs double quotes.";
    if ((text[at] == '}' || text[at] == ']') && trimmed(text.substr(0, at)).ends_with(','))
        return "Remove the comma after the last item.";
    return "Correct it or restore it from a good copy.";
}

/// Builds the document. The library's own builder searches an ordered object for every key it adds, which
/// takes minutes on a vocabulary, and it accepts nesting deep enough to overflow the stack later.
class DocumentBuilder : public nlohmann::json_sax<Json> {
public:
    using MemberSink = std::function<void(std::string, const Json&)>;

    DocumentBuilder(const std::string& source, DuplicateKeys duplicates, MemberSink sink = {})
        : source_(source), duplicates_(duplicates), sink_(std::move(sink)), levels_(deepestNesting + 1) {}

    Json read(std::string_view text) {
        text_ = text;
        Json::sax_parse(text, this);
        return std::move(levels_.front().values.front());
    }

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(number_integer_t value) override { return add(value); }
    bool number_unsigned(number_unsigned_t value) override { return add(value); }
    bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
    bool string(string_t& value) override { return add(std::move(value)); }
    bool binary(binary_t& /*value*/) override { return false; }
    bool start_object(size_t /*size*/) override { return open(); }
    bool start_array(size_t /*size*/) override { return open(); }
    bool end_array() override { return add(std::exchange(levels_[depth_--].values, {})); }

    bool key(string_t& name) override {
        levels_[depth_].keys.push_back(std::move(name));
        return true;
    }

    bool end_object() override {
        constexpr size_t fewKeys = 8;
        Level& level = levels_[depth_--];
        Json::object_t object;
        object.reserve(level.keys.size());
        std::unordered_map<std::string_view, Json*> seen;
        for (size_t i = 0; i < level.keys.size(); ++i) {
            const auto earlier = level.keys.size() <= fewKeys ? object.find(level.keys[i]) : object.end();
            Json* found = earlier != object.end() ? &earlier->second : nullptr;
            Json*& slot = level.keys.size() <= fewKeys ? found : seen[level.keys[i]];
            if (slot == nullptr) {
                slot = &object.emplace_back(level.keys[i], nullptr).second;
            } else if (duplicates_ == DuplicateKeys::Refuse) {
                throw InputError(
                    concat(source_, ": the key ", inQuotes(level.keys[i]), " appears twice. Keep one."));
            }
            *slot = std::move(level.values[i]);
        }
        level.keys.clear();
        level.values.clear();
        return add(std::move(object));
    }

    bool parse_error(size_t position, const std::string& /*token*/,
                     const nlohmann::detail::exception& error) override {
        const std::string_view what = error.what();
        throw InputError(concat(source_, " is not valid JSON: ", what.substr(what.find("] ") + 2, 240), ". ",
                                remedyForSyntax(text_, position)));
    }

private:
    struct Level {
        std::vector<std::string> keys;
        Json::array_t values;
    };

    bool add(Json value) {
        Level& level = levels_[depth_];
        if (sink_ && depth_ == 1 && !level.keys.empty()) {
            sink_(std::move(level.keys.back()), value);
            level.keys.pop_back();
        } else {
            level.values.push_back(std::move(value));
        }
        return true;
    }

    bool open() {
        if (depth_ == deepestNesting) {
            throw InputError(concat(source_, " nests more than ", deepestNesting,
                                    " levels deep, so it is damaged. Restore it from a good copy."));
        }
        ++depth_;
        return true;
    }

    const std::string& source_;
    std::string_view text_;
    DuplicateKeys duplicates_;
    MemberSink sink_;
    /// Those beyond the depth keep their room for the next object.
    std::vector<Level> levels_;
    size_t depth_ = 0;
};

/// Rewrites Python's bare NaN and infinities as transformers 5 spells them.
std::string quoteSpecialFloats(std::string_view text) {
    std::string result;
    result.reserve(text.size());
    bool inString = false;
    while (!text.empty()) {
        size_t length = inString && text.front() == '\\' ? 2 : 1;
        bool special = false;
        for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
            if (!inString && text.starts_with(word)) {
                result += concat(R"({"__float__":")", word, "\"}");
                length = word.size();
                special = true;
            }
        }
        if (!special) result += text.substr(0, length);
        if (text.front() == '"') inString = !inString;
        text.remove_prefix(std::min(length, text.size()));
    }
    return result;
}

Json build(std::string_view text, DocumentBuilder builder) {
    std::string rewritten;
    if (text.find("NaN") != std::string_view::npos || text.find("Infinity") != std::string_view::npos) {
        rewritten = quoteSpecialFloats(text);
        text = rewritten;
    }
    return builder.read(text);
}

/// The library escapes the C0 characters only. The others can occur nowhere but in a string.
std::string withControlsEscaped(std::string json) {
    std::string result;
    size_t copied = 0;
    for (size_t at = 0; at < json.size(); ++at) {
        if (static_cast<unsigned char>(json[at]) < 0x7f) continue;
        const auto control = ControlCharacter::atStartOf(std::string_view(json).substr(at));
        if (!control) continue;
        result.append(json, copied, at - copied).append(control->escaped());
        copied = at + control->bytes;
    }
    if (copied == 0) return json;
    result.append(json, copied);
    return result;
}

}  // namespace

JsonCensus JsonCensus::of(std::string_view text) {
    JsonCensus census;
    std::array<int64_t, deepestNesting + 1> members{};
    size_t depth = 0;
    for (size_t at = 0; at < text.size() && depth < deepestNesting && census.values <= mostJsonValues; ++at) {
        switch (text[at]) {
        case '"':
            for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
            break;
        case '{':
        case '[':
            members[++depth] = 0;
            ++census.values;
            break;
        case '}':
        case ']':
            depth -= depth > 0 ? 1 : 0;
            break;
        case ':':
            census.widestObject = std::max(census.widestObject, ++members[depth]);
            break;
        case ',':
        case 'N':  // NaN and Infinity become objects.
        case 'I':
            ++census.values;
            break;
        default:
            break;
        }
    }
    return census;
}

void JsonCensus::requireModest(const std::string& source) const {
    if (values <= mostJsonValues) return;
    throw InputError(concat(source, " holds more than the limit of ", mostJsonValues,
                            " values. Check that it is the right file."));
}

Json parseJson(std::string_view text, const std::string& source, DuplicateKeys duplicates) {
    return build(text, {source, duplicates});
}

void parseJsonMembers(std::string_view text, const std::string& source,
                      const std::function<void(std::string, const Json&)>& visit) {
    if (!build(text, {source, DuplicateKeys::Refuse, visit}).is_object())
        throw InputError(source + " is not a JSON object. Restore it from a good copy.");
}

std::string dumpJson(const Json& json, int indent) {
    return withControlsEscaped(json.dump(indent, ' ', false, Json::error_handler_t::replace));
}

void appendMember(Json& object, std::string key, Json value) {
    object.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(value));
}

}  // namespace layerlane
