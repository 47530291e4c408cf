#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "core/base/encoding.h"

namespace layerlane {

/// `Choice<codec>::value` for a codec that is known only at run time, from `first` to `last`. It lets a loop
/// be compiled once for each codec.
template <template <Codec> class Choice, Codec first, Codec last>
auto chosenFor(Codec codec) {
    constexpr auto start = static_cast<size_t>(first);
    static constexpr auto choices = []<size_t... index>(std::index_sequence<index...>) {
        return std::array{Choice<static_cast<Codec>(start + index)>::value...};
    }(std::make_index_sequence<static_cast<size_t>(last) - start + 1>());
    return choices.at(static_cast<size_t>(codec) - start);
}

}  // namespace layerlane
