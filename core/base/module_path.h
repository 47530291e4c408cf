#pragma once

#include <string>
#include <string_view>

#include "core/base/strings.h"

// A module path is the dotted name that transformers uses at run time; "" is the root.
namespace layerlane {

inline std::string joinPath(std::string_view parent, std::string_view name) {
    std::string path;
    path.reserve(parent.size() + 1 + name.size());
    if (!parent.empty()) path.append(parent).push_back('.');
    path.append(name);
    return path;
}

/// All of `path` before its last dot; "" if it has none.
inline std::string_view parentPath(std::string_view path) {
    const size_t dot = path.rfind('.');
    return path.substr(0, dot == std::string_view::npos ? 0 : dot);
}

/// All of `path` after its last dot; the whole of it if it has none.
inline std::string_view lastSegment(std::string_view path) {
    return path.substr(path.rfind('.') + 1);
}

/// Whether `path` is `ancestor` or lies below it. Whole segments count: "layers.10" is not in "layers.1".
inline bool isWithin(std::string_view path, std::string_view ancestor) {
    return ancestor.empty() ||
           (path.starts_with(ancestor) && (path.size() == ancestor.size() || path[ancestor.size()] == '.'));
}

/// The path in quotes for a message, or "the whole model" for the root.
inline std::string describePath(std::string_view path) {
    return path.empty() ? "the whole model" : inQuotes(path);
}

}  // namespace layerlane
