#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace layerlane::jinja {

class Context;
class Value;
struct Arguments;

using Items = std::vector<Value>;
using Members = std::vector<std::pair<Value, Value>>;
using Variables = std::map<std::string, Value>;
using Function = std::function<Value(const Arguments&, Context&)>;

/// A Python value. Copies are cheap, and only a namespace can change.
class Value {
public:
    /// An iterator is what filters such as `select` give: a list that is true even if empty.
    enum class Kind : uint8_t {
        Undefined,
        None,
        Boolean,
        Integer,
        Real,
        String,
        List,
        Tuple,
        Iterator,
        Dictionary,
        Namespace,
        Callable
    };

    /// None.
    Value() = default;
    /// `name` is what was looked for.
    static Value undefined(std::string_view name);
    static Value boolean(bool flag) { return {Kind::Boolean, int64_t{flag ? 1 : 0}}; }
    static Value integer(int64_t number) { return {Kind::Integer, number}; }
    /// Throws Fault unless it is finite.
    static Value real(double number);
    static Value string(std::string text);
    static Value list(Items items, Kind kind = Kind::List);
    /// Of a key that is repeated, the first place and the last value count.
    static Value dictionary(const Members& members);
    /// Neither is owned, so values cannot form a cycle.
    static Value nameSpace(Variables& variables) { return {Kind::Namespace, &variables}; }
    static Value callable(const Function& function) { return {Kind::Callable, &function}; }

    Kind kind() const { return kind_; }
    bool is(Kind kind) const { return kind_ == kind; }
    bool isWhole() const { return is(Kind::Integer) || is(Kind::Boolean); }
    bool isNumber() const { return isWhole() || is(Kind::Real); }
    bool hasItems() const { return is(Kind::List) || is(Kind::Tuple) || is(Kind::Iterator); }
    bool isTrue() const;
    bool operator==(const Value& other) const;

    /// These throw Fault if it is of another kind.
    int64_t number() const;
    /// Of any number, where number() takes only a whole one.
    double asReal() const;
    const std::string& text() const;
    const Items& items() const;
    const Members& members() const;
    Variables& variables() const;
    const Function& function() const;

    /// Of a dictionary; null if it has no such key.
    const Value* find(const Value& key) const;
    /// What a loop goes through: items, keys or characters.
    Items elements() const;
    /// Roughly what it would take if nothing in it were shared.
    size_t bytes() const { return bytes_; }

    /// Throws Fault, saying that `wanted` should have been here.
    [[noreturn]] void expect(const char* wanted) const;

private:
    using Content =
        std::variant<int64_t, double, std::shared_ptr<const std::string>, std::shared_ptr<const Items>,
                     std::shared_ptr<const Members>, Variables*, const Function*>;

    Value(Kind kind, Content content) : kind_(kind), content_(std::move(content)) {}
    void countPart(const Value& part);

    Kind kind_ = Kind::None;
    int nesting_ = 0;
    size_t bytes_ = sizeof(Value);
    Content content_;
};

struct Arguments {
    Items positional;
    std::vector<std::pair<std::string, Value>> named;

    /// A value for each of `parameters`, which is `absent` for those not given. Throws if others are given.
    Items bind(const std::vector<std::string>& parameters, const Value& absent = {}) const;
};

/// Throws Fault if a value may not be so large.
void requireModestValue(size_t bytes);
void appendBounded(std::string& text, std::string_view more);

}  // namespace layerlane::jinja
