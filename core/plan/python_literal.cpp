#include "core/plan/python_literal.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

class LiteralReader {
public:
    LiteralReader(std::string_view text, std::string source) : text_(text), source_(std::move(source)) {}

    Json readAll() {
        take("\xEF\xBB\xBF");
        const size_t start = at_;
        if (readName().empty() || !take("=")) at_ = start;
        const bool isOrdered = readName().ends_with("OrderedDict");
        if (isOrdered) require("(");
        if (isOrdered && take("[")) {
            readEntries("]", [this] { readPair(); });
        } else {
            require("{");
            readEntries("}", [this] { readEntry(":"); });
        }
        if (isOrdered) require(")");
        take(",");
        skipSpace();
        if (at_ < text_.size()) fail("nothing after the map");
        return std::move(map_);
    }

private:
    [[noreturn]] void fail(const std::string& expected) const {
        const std::string_view rest = text_.substr(at_);
        throw InputError(
            concat(source_, " is neither valid JSON nor a Python dict: line ",
                   std::ranges::count(text_.substr(0, at_), '\n') + 1, " has ",
                   rest.empty() ? "no more"
                                : inQuotes(trimmed(rest.substr(0, std::min<size_t>(rest.find('\n'), 40)))),
                   " where there should be ", expected,
                   R"(. A device map looks like {"model.layers.0": 0, "lm_head": "cpu"}.)"));
    }

    void skipSpace() {
        constexpr std::string_view noBreakSpace = "\xC2\xA0";
        while (at_ < text_.size()) {
            if (text_[at_] == '#') {
                at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
            } else if (text_.substr(at_).starts_with(noBreakSpace)) {
                at_ += noBreakSpace.size();
            } else if (std::isspace(static_cast<unsigned char>(text_[at_])) != 0) {
                ++at_;
            } else {
                break;
            }
        }
    }

    bool take(std::string_view token) {
        skipSpace();
        if (!text_.substr(at_).starts_with(token)) return false;
        at_ += token.size();
        return true;
    }

    void require(std::string_view token) {
        if (!take(token)) fail(inQuotes(token));
    }

    /// Letters, digits, underscores and dots; perhaps none.
    std::string_view readName() {
        skipSpace();
        const size_t start = at_;
        while (at_ < text_.size() && (std::isalnum(static_cast<unsigned char>(text_[at_])) != 0 ||
                                      text_[at_] == '_' || text_[at_] == '.'))
            ++at_;
        return text_.substr(start, at_ - start);
    }

    std::optional<std::string> readString() {
        if (!take("'") && !take("\"")) return std::nullopt;
        const char quote = text_[at_ - 1];
        std::string value;
        for (; at_ < text_.size() && text_[at_] != quote && text_[at_] != '\n'; ++at_) {
            if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
            value += text_[at_];
        }
        if (at_ == text_.size() || text_[at_] != quote) fail("a closing quote");
        ++at_;
        return value;
    }

    Json readScalar() {
        if (auto text = readString()) return *text;
        const size_t start = at_;
        if (const auto number = parseInteger(readName())) return *number;
        at_ = start;
        fail(R"(a device: a GPU's number, "cuda:0", "cpu" or "disk")");
    }

    /// device(type='cuda', index=0), torch.device("cuda:0") and torch.device("cuda", 0) all become "cuda:0".
    Json readDevice() {
        const size_t start = at_;
        if (!readName().ends_with("device") || !take("(")) {
            at_ = start;
            return readScalar();
        }
        std::vector<std::string> parts;
        readEntries(")", [&] {
            const size_t argument = at_;
            if (readName().empty() || !take("=")) at_ = argument;
            const Json part = readScalar();
            parts.insert(part.is_string() ? parts.begin() : parts.end(),
                         part.is_string() ? part.get<std::string>() : dumpJson(part));
        });
        return join(parts, ":");
    }

    void readEntry(std::string_view separator) {
        const auto key = readString();
        if (!key) fail("a module's name in quotes");
        if (!keys_.insert(*key).second)
            throw InputError(concat(source_, " names ", inQuotes(*key), " twice. Keep one."));
        require(separator);
        appendMember(map_, *key, readDevice());
    }

    void readPair() {
        require("(");
        readEntry(",");
        require(")");
    }

    void readEntries(std::string_view closing, const std::function<void()>& readOne) {
        while (!take(closing)) {
            readOne();
            if (take(",")) continue;
            if (!take(closing)) fail(concat("a comma or ", inQuotes(closing)));
            break;
        }
    }

    std::string_view text_;
    std::string source_;
    size_t at_ = 0;
    std::set<std::string> keys_;
    Json map_ = Json::object();
};

}  // namespace

Json parseDeviceMapText(std::string_view text, const std::string& source) {
    Json json;
    try {
        json = parseJson(text, source);
    } catch (const InputError&) {
        return LiteralReader(text, source).readAll();
    }
    // The whole output of `plan --json`, say.
    return json.is_object() && json.contains("device_map") && json["device_map"].is_object()
               ? json["device_map"]
               : json;
}

}  // namespace layerlane
