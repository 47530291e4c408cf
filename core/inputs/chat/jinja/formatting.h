#pragma once

#include <string>
#include <string_view>

#include "core/inputs/chat/jinja/value.h"

// Python's two ways of putting values into text. Both know widths, alignment and precision, for text, whole
// numbers and fixed-point numbers, and refuse the rest.
namespace layerlane::jinja {

/// pattern.format(arguments)
std::string formattedWithBraces(std::string_view pattern, const Arguments& arguments);
/// pattern % values
std::string formattedWithPercents(std::string_view pattern, const Value& values);

}  // namespace layerlane::jinja
