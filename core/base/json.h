#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace layerlane {

/// Keeps key order, which device maps depend on. Finding a key is linear: iterate over large objects.
using Json = nlohmann::ordered_json;

enum class DuplicateKeys : uint8_t { Refuse, LastWins };

/// Parses in linear time, with bounded nesting. Python's bare NaN and Infinity are accepted.
/// `source` names the text in errors.
Json parseJson(std::string_view text, const std::string& source,
               DuplicateKeys duplicates = DuplicateKeys::Refuse);

/// The same for an object too large to build whole: each member is handed over as it ends, and forgotten.
void parseJsonMembers(std::string_view text, const std::string& source,
                      const std::function<void(std::string key, const Json& value)>& visit);

/// What parsing would build, found many times faster and without allocating.
struct JsonCensus {
    int64_t values = 0;
    /// The most members that one object has.
    int64_t widestObject = 0;

    static JsonCensus of(std::string_view text);
    /// Throws InputError if it would take more memory than any real file does.
    void requireModest(const std::string& source) const;
};

/// Never fails: bytes that are not UTF-8 become U+FFFD, and NaN becomes null. One line unless indented.
std::string dumpJson(const Json& json, int indent = -1);

/// Adds a key known to be new, without the linear search of `object[key]`.
void appendMember(Json& object, std::string key, Json value);

}  // namespace layerlane
