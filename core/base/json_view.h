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

/// Reads a value of a document that someone else wrote. A value that is absent or of the wrong kind is an
/// InputError naming the file and the key. The document must outlive the view.
class JsonView {
public:
    static constexpr int64_t noLimit = std::numeric_limits<int64_t>::max();

    JsonView(const Json& document, std::string source)
        : value_(&document), source_(std::make_shared<const std::string>(std::move(source))) {}
    JsonView(Json&& document, std::string source) = delete;

    /// The member called `key`, which may be absent. Members of an absent object are absent too.
    JsonView operator[](std::string_view key) const;

    /// A view of `value`, as if it were this object's member called `key`.
    JsonView asMember(const std::string& key, const Json& value) const;

    /// Whether the value is there and not null.
    explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
    /// Whether the key is there at all, even if null.
    bool exists() const { return value_ != nullptr; }
    /// Null if absent.
    const Json& json() const;
    /// The key that led here.
    const std::string& key() const { return key_; }

    std::string text() const;
    bool flag() const;
    double number() const;
    int64_t integer(int64_t least = 0, int64_t most = noLimit) const;
    std::vector<int64_t> integers(int64_t least = 0, int64_t most = noLimit) const;

    std::string textOr(const std::string& fallback) const { return *this ? text() : fallback; }
    bool flagOr(bool fallback) const { return *this ? flag() : fallback; }
    double numberOr(double fallback) const { return *this ? number() : fallback; }
    int64_t integerOr(int64_t fallback, int64_t least = 0, int64_t most = noLimit) const {
        return *this ? integer(least, most) : fallback;
    }

    /// The elements of an array, or the members of an object; none if the value is absent.
    std::vector<JsonView> elements() const;
    std::vector<JsonView> members() const;

    /// Throws "<file>: '<key>' <problem>".
    [[noreturn]] void fail(const std::string& problem) const;
    /// Throws, saying that the value should have been `expected`.
    [[noreturn]] void expect(const std::string& expected) const;
    /// Throws NotBuiltIn, saying that the value is sound but only those `known` are built in.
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
