#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace layerlane {

/// The enumerator called `name`, or nothing. `names` lists the enumerators' names in order, from the value 0.
template <typename Enum, typename Names>
std::optional<Enum> enumNamed(const Names& names, std::string_view name) {
    const auto index = std::ranges::find(names, name) - names.begin();
    return index < std::ssize(names) ? std::optional(static_cast<Enum>(index)) : std::nullopt;
}

}  // namespace layerlane
