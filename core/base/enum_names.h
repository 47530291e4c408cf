#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace layerlane {

/// `names` are in the order of the enumerators.
template <typename Enum, typename Names>
std::optional<Enum> enumNamed(const Names& names, std::string_view name) {
    const auto index = std::ranges::find(names, name) - names.begin();
    return index < std::ssize(names) ? std::optional(static_cast<Enum>(index)) : std::nullopt;
}

}  // namespace layerlane
