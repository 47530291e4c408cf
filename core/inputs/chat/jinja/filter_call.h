#pragma once

#include <string>

#include "core/inputs/chat/jinja/context.h"

namespace layerlane::jinja {

/// subject | name(arguments)
struct FilterCall {
    const std::string& name;
    const Value& subject;
    const Arguments& arguments;
    Context& context;

    /// The argument at `index` names a test or filter; these are those after it.
    Arguments argumentsAfter(size_t index) const;
    /// `path` is a key, keys joined by dots, or none for the item itself.
    Value attributeOf(Value item, const Value& path) const;
};

// In number_filters.cpp.
Value absFilter(const FilterCall& call);
Value floatFilter(const FilterCall& call);
Value intFilter(const FilterCall& call);
Value roundFilter(const FilterCall& call);
Value sumFilter(const FilterCall& call);

// In ordering_filters.cpp.
Value dictsortFilter(const FilterCall& call);
/// min and max.
Value extremeFilter(const FilterCall& call);
Value sortFilter(const FilterCall& call);
Value uniqueFilter(const FilterCall& call);

}  // namespace layerlane::jinja
