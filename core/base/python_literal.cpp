#include "core/base/python_literal.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <set>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

class LiteralReader {
public:
    /// A device map has names and devices. Budgets have lanes and sizes, whose quotes a shell may have eaten.
    enum class Holding : uint8_t { Devices, Budgets };

    LiteralReader(std::string_view text, std::string source, Holding holding)
        : text_(text), source_(std::move(source)), holding_(holding) {}

    Json readAll() {
        skipIntroduction();
        const bool isOrdered = take("OrderedDict");
        if (isOrdered) require("(");
        if (isOrdered && take("[")) {
            readEntries("]", [this] { readPair(); });
        } else {
            require("{");
            readEntries("}", [this] { readEntry(":"); });
        }
        if (isOrdered) require(")");
        // What is left of the call, the sentence or the block of code that it was copied from.
        while (take(",") || take(";") || take(".") || take(")") || take("`")) continue;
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
                   holding_ == Holding::Budgets
                       ? R"(. Budgets look like {0: "8GiB", "cpu": "16GiB"}.)"
                       : R"(. A device map looks like {"model.layers.0": 0, "lm_head": "cpu"}.)"));
    }

    /// Passes over an assignment, a log's prefix or a prompt's, up to the dict. Stays put if there is none.
    void skipIntroduction() {
        const size_t start = at_;
        for (skipSpace(); at_ < text_.size(); ++at_, skipSpace()) {
            const std::string_view rest = text_.substr(at_);
            if (rest.starts_with('{') || rest.starts_with("OrderedDict(")) return;
        }
        at_ = start;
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
        // Blogs and word processors curl quotes.
        constexpr auto quotes = std::to_array<std::pair<std::string_view, std::string_view>>(
            {{"'", "'"}, {"\"", "\""}, {"‘", "’"}, {"“", "”"}});
        const auto quote =
            std::ranges::find_if(quotes, [this](const auto& pair) { return take(pair.first); });
        if (quote == quotes.end()) return std::nullopt;
        std::string value;
        for (; !text_.substr(at_).starts_with(quote->second); ++at_) {
            if (at_ == text_.size() || text_[at_] == '\n') fail("a closing quote");
            if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
            value += text_[at_];
        }
        at_ += quote->second.size();
        return value;
    }

    /// Text in quotes, or else whatever comes before the next separator.
    std::string readWord(const std::string& expected) {
        if (auto text = readString()) return *text;
        size_t end = std::min(text_.find_first_of(",:}#\r\n", at_), text_.size());
        // A comma within a number is for the reader of sizes to refuse by name.
        if (text_.substr(end).starts_with(',') && end + 1 < text_.size() && isDigit(text_[end + 1])) {
            const size_t next = std::min(text_.find_first_of(",:}", end + 1), text_.size());
            if (!text_.substr(next).starts_with(':')) end = next;
        }
        const std::string_view word = trimmed(text_.substr(at_, end - at_));
        if (word.empty()) fail(expected);
        at_ = end;
        return std::string(word);
    }

    static bool isDigit(char c) { return c >= '0' && c <= '9'; }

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
        const bool isBudget = holding_ == Holding::Budgets;
        const auto key = isBudget ? readWord(R"(a GPU's number or "cpu")") : readString();
        if (!key) fail("a module's name in quotes");
        if (!keys_.insert(*key).second)
            throw InputError(concat(source_, " names ", inQuotes(*key), " twice. Keep one."));
        require(separator);
        appendMember(map_, *key, isBudget ? Json(readWord("a size")) : readDevice());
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
    Holding holding_;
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
        return LiteralReader(text, source, LiteralReader::Holding::Devices).readAll();
    }
    // The whole output of `plan --json`, say.
    return json.is_object() && json.contains("device_map") && json["device_map"].is_object()
               ? json["device_map"]
               : json;
}

Json parseBudgetsDict(std::string_view text, const std::string& source) {
    return LiteralReader(text, source, LiteralReader::Holding::Budgets).readAll();
}

}  // namespace layerlane
