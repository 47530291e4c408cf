#pragma once

#include <cstdint>
#include <span>

namespace layerlane {

/// The latest place where a text's last tokens have occurred before.
struct Recurrence {
    /// No more tokens than this are compared.
    static constexpr size_t longestMatch = 8;

    /// How many tokens match; 0 if not even the last has occurred before.
    size_t matched = 0;
    /// Where the tokens that followed them start.
    size_t next = 0;

    static Recurrence in(std::span<const int64_t> text);
};

}  // namespace layerlane
