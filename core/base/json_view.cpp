#include "core/base/json_view.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/base/strings.h"

namespace layerlane {

JsonView JsonView::element(size_t index) const {
    return {*this, &json()[index], "", concat(location_, "[", index, "]")};
}

JsonView JsonView::asMember(const std::string& key, const Json& value) const {
    return {*this, &value, key, joinPath(location_, key.empty() ? "\"\"" : key)};
}

JsonView JsonView::operator[](std::string_view key) const {
    const Json* member = nullptr;
    if (*this) {
        if (!value_->is_object()) expect("an object");
        const auto found = value_->find(std::string(key));
        if (found != value_->end()) member = &*found;
    }
    return {*this, member, std::string(key), joinPath(location_, key)};
}

const Json& JsonView::json() const {
    static const Json null;
    return value_ != nullptr ? *value_ : null;
}

std::string JsonView::text() const {
    if (!json().is_string()) expect("text");
    return json().get<std::string>();
}

bool JsonView::flag() const {
    if (!json().is_boolean()) expect("true or false");
    return json().get<bool>();
}

double JsonView::number() const {
    if (!json().is_number()) expect("a finite number");
    return json().get<double>();
}

int64_t JsonView::integer(int64_t least, int64_t most) const {
    std::optional<int64_t> value;
    if (json().is_number_unsigned()) {
        if (json().get<uint64_t>() <= noLimit) value = json().get<int64_t>();
    } else if (json().is_number_integer()) {
        value = json().get<int64_t>();
    } else if (json().is_number_float()) {
        const auto real = json().get<double>();
        if (real == std::trunc(real) && std::abs(real) < 1e15) value = static_cast<int64_t>(real);
    }
    if (!value || *value < least || *value > most) {
        expect(most == noLimit ? concat("a whole number, ", least, " or more")
                               : concat("a whole number from ", least, " to ", most));
    }
    return *value;
}

std::vector<int64_t> JsonView::integers(int64_t least, int64_t most) const {
    if (!json().is_array()) expect("a list of whole numbers");
    std::vector<int64_t> values;
    values.reserve(json().size());
    for (const Json& item : json()) {
        // Most need no view, which is there to name them in an error.
        const int64_t plain = item.is_number_unsigned() ? item.get<int64_t>() : -1;
        const bool suits = plain >= std::max<int64_t>(least, 0) && plain <= most;
        values.push_back(suits ? plain : element(values.size()).integer(least, most));
    }
    return values;
}

std::vector<JsonView> JsonView::elements() const {
    std::vector<JsonView> views;
    if (!*this) return views;
    if (!value_->is_array()) expect("a list");
    views.reserve(value_->size());
    for (size_t index = 0; index < value_->size(); ++index) views.push_back(element(index));
    return views;
}

std::vector<JsonView> JsonView::members() const {
    std::vector<JsonView> views;
    if (!*this) return views;
    if (!value_->is_object()) expect("an object");
    views.reserve(value_->size());
    for (const auto& [key, member] : value_->get_ref<const Json::object_t&>())
        views.push_back(asMember(key, member));
    return views;
}

void JsonView::fail(const std::string& problem) const {
    throw InputError(concat(*source_, location_.empty() ? "" : ": " + inQuotes(location_), " ", problem));
}

void JsonView::expectBuiltIn(const std::string& known) const {
    const std::string found =
        exists() ? dumpJson(json()).substr(0, 60) + ", which is not built in" : "missing";
    throw NotBuiltIn(
        concat(*source_, ": ", inQuotes(location_), " is ", found, ". Layerlane runs ", known, "."));
}

void JsonView::expect(const std::string& expected) const {
    if (!exists()) fail(concat("is missing. Add it as ", expected, "."));
    std::string found = dumpJson(json());
    // That is how NaN and the infinities are kept.
    if (json().contains("__float__") && json().front().is_string()) found = json().front().get<std::string>();
    if (found.size() > 60) found = concat("a long ", json().type_name());
    fail(concat("is ", found, ". It must be ", expected, "."));
}

}  // namespace layerlane
