#include "core/inputs/chat/jinja/value.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/strings.h"
#include "core/inputs/chat/jinja/limits.h"
#include "core/inputs/text/unicode.h"

namespace layerlane::jinja {

void requireModestValue(size_t bytes) {
    if (bytes > limit::valueBytes)
        throw Fault(concat("makes text or a list of more than ", formatBytes(limit::valueBytes)));
}

void appendBounded(std::string& text, std::string_view more) {
    requireModestValue(text.size() + more.size());
    text += more;
}

Value Value::undefined(std::string_view name) {
    return {Kind::Undefined, std::make_shared<const std::string>(inQuotes(name))};
}

Value Value::real(double number) {
    if (!std::isfinite(number)) refuseConstruct("a number that is not finite");
    return {Kind::Real, number};
}

Value Value::string(std::string text) {
    const size_t size = text.size();
    requireModestValue(size);
    Value value(Kind::String, std::make_shared<const std::string>(std::move(text)));
    value.bytes_ += size;
    return value;
}

void Value::countPart(const Value& part) {
    bytes_ += part.bytes_;
    requireModestValue(bytes_);
    int nesting = part.nesting_;
    const Level level(nesting, limit::nesting);
    nesting_ = std::max(nesting_, nesting);
}

Value Value::list(Items items, Kind kind) {
    Value value(kind, std::make_shared<const Items>(std::move(items)));
    for (const Value& item : value.items()) value.countPart(item);
    return value;
}

Value Value::dictionary(const Members& members) {
    if (members.size() > limit::members)
        throw Fault(concat("makes a dictionary of more than ", limit::members, " keys"));
    const auto kept = std::make_shared<Members>();
    Value value(Kind::Dictionary, std::shared_ptr<const Members>(kept));
    for (const auto& [key, member] : members) {
        if (!key.is(Kind::String) && !key.isWhole()) key.expect("a key of text or a number");
        value.countPart(key);
        value.countPart(member);
        const auto earlier = std::ranges::find(*kept, key, &Members::value_type::first);
        if (earlier == kept->end()) {
            kept->emplace_back(key, member);
        } else {
            earlier->second = member;
        }
    }
    return value;
}

bool Value::isTrue() const {
    if (isNumber()) return asReal() != 0;
    if (is(Kind::String)) return !text().empty();
    if (is(Kind::List) || is(Kind::Tuple)) return !items().empty();
    if (is(Kind::Dictionary)) return !members().empty();
    return !is(Kind::Undefined) && !is(Kind::None);
}

bool Value::operator==(const Value& other) const {
    if (isWhole() && other.isWhole()) return number() == other.number();
    if (isNumber() && other.isNumber()) return asReal() == other.asReal();
    if (kind_ != other.kind_) return false;
    if (is(Kind::String)) return text() == other.text();
    if (is(Kind::List) || is(Kind::Tuple)) return items() == other.items();
    if (!is(Kind::Dictionary)) return is(Kind::Undefined) || content_ == other.content_;
    return members().size() == other.members().size() &&
           std::ranges::all_of(members(), [&](const auto& member) {
               const Value* counterpart = other.find(member.first);
               return counterpart != nullptr && *counterpart == member.second;
           });
}

void Value::expect(const char* wanted) const {
    if (is(Kind::Undefined))
        throw Fault(
            concat("uses ", *std::get<std::shared_ptr<const std::string>>(content_), ", which is undefined"));
    static constexpr std::array names{
        "",       "none",    "a boolean",   "a number",     "a fraction",  "text",
        "a list", "a tuple", "an iterator", "a dictionary", "a namespace", "a function"};
    throw Fault(concat("has ", names.at(static_cast<size_t>(kind_)), " where it needs ", wanted));
}

int64_t Value::number() const {
    if (!isWhole()) expect(is(Kind::Real) ? "a whole number" : "a number");
    return std::get<int64_t>(content_);
}

double Value::asReal() const {
    return is(Kind::Real) ? std::get<double>(content_) : static_cast<double>(number());
}

const std::string& Value::text() const {
    if (!is(Kind::String)) expect("text");
    return *std::get<std::shared_ptr<const std::string>>(content_);
}

const Items& Value::items() const {
    if (!hasItems()) expect("a list");
    return *std::get<std::shared_ptr<const Items>>(content_);
}

const Members& Value::members() const {
    if (!is(Kind::Dictionary)) expect("a dictionary");
    return *std::get<std::shared_ptr<const Members>>(content_);
}

Variables& Value::variables() const {
    if (!is(Kind::Namespace)) expect("a namespace");
    return *std::get<Variables*>(content_);
}

const Function& Value::function() const {
    if (!is(Kind::Callable)) expect("a function");
    return *std::get<const Function*>(content_);
}

const Value* Value::find(const Value& key) const {
    const auto found = std::ranges::find(members(), key, &Members::value_type::first);
    return found == members().end() ? nullptr : &found->second;
}

Items Value::elements() const {
    Items result;
    if (is(Kind::String)) {
        requireModestValue(text().size() * sizeof(Value));
        for (const std::string_view character : charactersOf(text()))
            result.push_back(string(std::string(character)));
    } else if (is(Kind::Dictionary)) {
        for (const auto& member : members()) result.push_back(member.first);
    } else if (!is(Kind::Undefined)) {
        result = items();
    }
    return result;
}

Items Arguments::bind(const std::vector<std::string>& parameters, const Value& absent) const {
    if (positional.size() > parameters.size())
        throw Fault(
            concat("passes ", positional.size(), " arguments where ", parameters.size(), " are taken"));
    Items values = positional;
    values.resize(parameters.size(), absent);
    for (const auto& [name, value] : named) {
        const auto found = std::find(parameters.begin() + std::ssize(positional), parameters.end(), name);
        if (found == parameters.end()) refuseConstruct(concat("the argument ", inQuotes(name), " here"));
        values[found - parameters.begin()] = value;
    }
    return values;
}

}  // namespace layerlane::jinja
