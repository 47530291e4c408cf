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

/// What modules take and give: nothing, a tensor, a list, tuple or map of values, or any other object.
class Value {
public:
    struct List {
        std::vector<Value> items;
    };
    struct Tuple {
        std::vector<Value> items;
    };
    /// Keeps its order.
    struct Map {
        std::vector<std::pair<std::string, Value>> items;

        /// An empty value if the key is absent.
        const Value& operator[](std::string_view key) const;
        void set(const std::string& key, Value value);
    };
    using KeySet = std::set<std::string, std::less<>>;

    Value() = default;
    Value(at::Tensor tensor);
    Value(List list);
    Value(Tuple tuple);
    Value(Map map);
    /// Hooks pass other objects on untouched.
    template <typename Object>
    static Value of(Object object) {
        Value value;
        value.content_.emplace<std::any>(std::move(object));
        return value;
    }

    bool isNothing() const { return std::holds_alternative<std::monostate>(content_); }
    bool isTensor() const { return std::holds_alternative<at::Tensor>(content_); }
    bool isTuple() const { return std::holds_alternative<Tuple>(content_); }

    /// Each throws Error if the value is something else.
    const at::Tensor& tensor() const;
    /// Of a list or a tuple.
    const std::vector<Value>& items() const;
    const Map& map() const;
    template <typename Object>
    const Object& as() const {
        const auto* object = std::any_cast<Object>(std::get_if<std::any>(&content_));
        if (object == nullptr) refuse("an object of another type");
        return *object;
    }

    /// An undefined tensor for nothing.
    at::Tensor tensorOrUndefined() const { return isNothing() ? at::Tensor() : tensor(); }

    /// Calls `visit` on each tensor at any depth, in order, except under the skipped keys of maps.
    void forEachTensor(const std::function<void(at::Tensor&)>& visit, const KeySet& skipped = {});

private:
    [[noreturn]] void refuse(const char* expected) const;

    std::variant<std::monostate, at::Tensor, List, Tuple, Map, std::any> content_;
};

struct Arguments {
    std::vector<Value> positional;
    Value::Map keywords;

    /// Throws Error unless that positional argument is a tensor.
    const at::Tensor& tensor(size_t position) const;

    void forEachTensor(const std::function<void(at::Tensor&)>& visit, const Value::KeySet& skipped = {});
};

}  // namespace layerlane
