#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json.h"

namespace layerlane {

/// A checked view of one value in a JSON document that came from outside. Reading a value that is absent or
/// of the wrong kind throws an InputError that names the file and the key. The document must outlive all its
/// views.
class JsonView {
public:
    static constexpr int64_t noLimit = std::numeric_limits<int64_t>::max();

    /// A view of the whole document. `source` names it in errors.
    JsonView(const Json& document, std::string source)
        : value_(&document), source_(std::make_shared<const std::string>(std::move(source))) {}
    JsonView(Json&& document, std::string source) = delete;

    /// A view of the member `key`, which need not exist. If this value is absent or null, so are all its
    /// members. Throws if it is anything else but an object.
    JsonView operator[](std::string_view key) const;

    /// A view of `value`, which errors will name as this object's member `key`.
    JsonView asMember(const std::string& key, const Json& value) const;

    /// Whether the value is there and not null.
    explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
    /// Whether the key is there at all, even if null.
    bool exists() const { return value_ != nullptr; }
    /// The value itself, unchecked; JSON's null if it is absent.
    const Json& json() const;
    /// The value's key in its parent object; empty for the document or an element of an array.
    const std::string& key() const { return key_; }

    /// These five return the value, and throw if it is absent, of another kind, or outside the range given.
    /// Integers must not be negative unless `least` says so.
    std::string text() const;
    bool flag() const;
    double number() const;
    int64_t integer(int64_t least = 0, int64_t most = noLimit) const;
    std::vector<int64_t> integers(int64_t least = 0, int64_t most = noLimit) const;

    /// These four return `fallback` if the value is absent or null, and otherwise check it in the same way.
    std::string textOr(const std::string& fallback) const { return *this ? text() : fallback; }
    bool flagOr(bool fallback) const { return *this ? flag() : fallback; }
    double numberOr(double fallback) const { return *this ? number() : fallback; }
    int64_t integerOr(int64_t fallback, int64_t least = 0, int64_t most = noLimit) const {
        return *this ? integer(least, most) : fallback;
    }

    /// The elements of an array, or the members of an object; none if the value is absent.
    std::vector<JsonView> elements() const;
    std::vector<JsonView> members() const;

    /// Throws InputError with the message "<file>: '<key>' <problem>".
    [[noreturn]] void fail(const std::string& problem) const;
    /// Throws InputError, saying what the value is and that it must be `expected`, such as "a list".
    [[noreturn]] void expect(const std::string& expected) const;
    /// Throws NotBuiltIn, saying that Layerlane runs only `known`. Use it for a valid value that is not
    /// supported.
    [[noreturn]] void expectBuiltIn(const std::string& known) const;

private:
    JsonView(const JsonView& parent, const Json* value, std::string key, std::string location)
        : value_(value), source_(parent.source_), key_(std::move(key)), location_(std::move(location)) {}
    JsonView element(size_t index) const;

    const Json* value_;
    std::shared_ptr<const std::string> source_;
    std::string key_;
    std::string location_;
};

}  // namespace layerlane
