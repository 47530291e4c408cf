#include "core/nn/value.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

using MapItem = std::pair<std::string, Value>;

void visitItems(std::vector<Value>& items, const std::function<void(at::Tensor&)>& visit,
                const Value::KeySet& skipped) {
    for (Value& item : items) item.forEachTensor(visit, skipped);
}

void visitMap(Value::Map& map, const std::function<void(at::Tensor&)>& visit, const Value::KeySet& skipped) {
    for (auto& [key, item] : map.items) {
        if (!skipped.contains(key)) item.forEachTensor(visit, skipped);
    }
}

}  // namespace

const Value& Value::Map::operator[](std::string_view key) const {
    static const Value nothing;
    const auto found = std::ranges::find(items, key, &MapItem::first);
    return found == items.end() ? nothing : found->second;
}

void Value::Map::set(const std::string& key, Value value) {
    const auto found = std::ranges::find(items, key, &MapItem::first);
    if (found == items.end()) {
        items.emplace_back(key, std::move(value));
    } else {
        found->second = std::move(value);
    }
}

Value::Value(at::Tensor tensor) {
    if (tensor.defined()) content_.emplace<at::Tensor>(std::move(tensor));
}

Value::Value(List list) : content_(std::in_place_type<List>, std::move(list)) {}
Value::Value(Tuple tuple) : content_(std::in_place_type<Tuple>, std::move(tuple)) {}
Value::Value(Map map) : content_(std::in_place_type<Map>, std::move(map)) {}

const at::Tensor& Value::tensor() const {
    if (!isTensor()) refuse("a tensor");
    return std::get<at::Tensor>(content_);
}

const std::vector<Value>& Value::items() const {
    if (const auto* list = std::get_if<List>(&content_)) return list->items;
    if (!isTuple()) refuse("a list or a tuple");
    return std::get<Tuple>(content_).items;
}

const Value::Map& Value::map() const {
    if (!std::holds_alternative<Map>(content_)) refuse("a map");
    return std::get<Map>(content_);
}

void Value::forEachTensor(const std::function<void(at::Tensor&)>& visit, const KeySet& skipped) {
    if (auto* tensor = std::get_if<at::Tensor>(&content_)) visit(*tensor);
    if (auto* list = std::get_if<List>(&content_)) visitItems(list->items, visit, skipped);
    if (auto* tuple = std::get_if<Tuple>(&content_)) visitItems(tuple->items, visit, skipped);
    if (auto* map = std::get_if<Map>(&content_)) visitMap(*map, visit, skipped);
}

void Value::refuse(const char* expected) const {
    constexpr std::array kinds{"nothing", "a tensor", "a list", "a tuple", "a map", "an object"};
    throw Error(concat("Expected ", expected, ", but the value is ", kinds.at(content_.index()), "."));
}

const at::Tensor& Arguments::tensor(size_t position) const {
    if (position >= positional.size())
        throw Error(concat("The call has no argument at position ", position, "."));
    return positional[position].tensor();
}

void Arguments::forEachTensor(const std::function<void(at::Tensor&)>& visit, const Value::KeySet& skipped) {
    visitItems(positional, visit, skipped);
    visitMap(keywords, visit, skipped);
}

}  // namespace layerlane
