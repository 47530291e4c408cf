#pragma once

#include <optional>
#include <string>

#include "core/inputs/chat/jinja/value.h"

namespace layerlane::jinja {

/// Python's str().
std::string printed(const Value& value);

/// Python's repr().
std::string represented(const Value& value);

/// The options of Python's json.dumps.
struct JsonStyle {
    std::optional<std::string> indent;
    std::string betweenItems = ", ";
    std::string afterKey = ": ";
    bool asciiOnly = false;
    bool sortsKeys = false;
};

std::string printedAsJson(const Value& value, const JsonStyle& style);

}  // namespace layerlane::jinja
