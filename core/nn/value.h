// Public header.
#pragma once

#include <ATen/core/Tensor.h>

#include <any>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace layerlane {

/// An argument or output of a module: nothing, a tensor, a list, tuple or map of values, or any other object.
/// Copying a Value does not copy its tensors' data.
class Value {
public:
    struct List {
        std::vector<Value> items;
    };
    struct Tuple {
        std::vector<Value> items;
    };
    /// Values by key, in the order that they were added.
    struct Map {
        std::vector<std::pair<std::string, Value>> items;

        /// The value under `key`, or one for which isNothing() is true if there is none.
        const Value& operator[](std::string_view key) const;
        /// Replaces the value under `key`, or adds it at the end.
        void set(const std::string& key, Value value);
    };
    using KeySet = std::set<std::string, std::less<>>;

    Value() = default;
    /// An undefined tensor becomes nothing.
    Value(at::Tensor tensor);
    Value(List list);
    Value(Tuple tuple);
    Value(Map map);
    /// Wraps any copyable object, which as() gives back. Hooks do not look inside it, so tensors that it
    /// holds are not moved between devices.
    template <typename Object>
    static Value of(Object object) {
        Value value;
        value.content_.emplace<std::any>(std::move(object));
        return value;
    }

    bool isNothing() const { return std::holds_alternative<std::monostate>(content_); }
    bool isTensor() const { return std::holds_alternative<at::Tensor>(content_); }
    bool isTuple() const { return std::holds_alternative<Tuple>(content_); }

    /// The tensor that it holds. This, items(), map() and as() throw Error if it holds something else.
    const at::Tensor& tensor() const;
    /// The elements of a list or a tuple.
    const std::vector<Value>& items() const;
    const Map& map() const;
    /// The object that was given to of(). `Object` must be exactly its type.
    template <typename Object>
    const Object& as() const {
        const auto* object = std::any_cast<Object>(std::get_if<std::any>(&content_));
        if (object == nullptr) refuse("an object of another type");
        return *object;
    }

    /// Like tensor(), but returns an undefined tensor if the value is nothing.
    at::Tensor tensorOrUndefined() const { return isNothing() ? at::Tensor() : tensor(); }

    /// Calls `visit` on each tensor at any depth, in order; `visit` may replace the tensor. Entries of maps
    /// whose key is in `skipped` are passed over.
    void forEachTensor(const std::function<void(at::Tensor&)>& visit, const KeySet& skipped = {});

private:
    [[noreturn]] void refuse(const char* expected) const;

    std::variant<std::monostate, at::Tensor, List, Tuple, Map, std::any> content_;
};

/// The arguments of one call of a module, by position and by keyword, as in Python.
struct Arguments {
    std::vector<Value> positional;
    Value::Map keywords;

    /// The positional argument at `position`. Throws Error if it is missing or is not a tensor.
    const at::Tensor& tensor(size_t position) const;

    /// Like Value::forEachTensor(), over the positional arguments and then the keywords.
    void forEachTensor(const std::function<void(at::Tensor&)>& visit, const Value::KeySet& skipped = {});
};

}  // namespace layerlane
