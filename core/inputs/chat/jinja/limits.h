#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

#include "core/base/units.h"

namespace layerlane::jinja {

/// A template comes with a download, so it may not take the stack, the memory or more than a few seconds.
/// docs/inputs.md lists these.
namespace limit {
constexpr size_t sourceBytes = 256 * kibibyte;
/// Of tags and brackets in the source, and of lists and dictionaries in a value.
constexpr int nesting = 48;
/// Of all that is being evaluated at once, which macros can deepen.
constexpr int depth = 200;
constexpr size_t steps = 2'000'000;
/// Of the output, and of any one value.
constexpr size_t valueBytes = 8 * mebibyte;
/// Of all the values that are made or read through.
constexpr size_t workBytes = 256 * mebibyte;
constexpr size_t members = 256;
}  // namespace limit

/// What the template does wrong, worded to follow "the template". Template adds the file and the line.
class Fault : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

[[noreturn]] inline void refuseConstruct(const std::string& construct) {
    throw Fault("uses " + construct + ", which Layerlane does not implement");
}

/// Counts a level of nesting while it exists.
class Level {
public:
    Level(int& depth, int most) : depth_(depth) {
        if (depth_ >= most) throw Fault("nests more than " + std::to_string(most) + " levels deep");
        ++depth_;
    }
    ~Level() { --depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

private:
    int& depth_;
};

}  // namespace layerlane::jinja
