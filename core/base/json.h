#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace layerlane {

/// A JSON value whose objects keep their keys in order, which device maps depend on. Looking up a key takes
/// linear time, so iterate over a large object instead.
using Json = nlohmann::ordered_json;

enum class DuplicateKeys : uint8_t { Refuse, LastWins };

/// Parses `text` in linear time. Python's bare NaN and Infinity are accepted, and become objects such as
/// {"__float__": "NaN"}. Throws InputError, naming `source`, if the text is invalid or nests too deeply.
Json parseJson(std::string_view text, const std::string& source,
               DuplicateKeys duplicates = DuplicateKeys::Refuse);

/// Parses an object that is too large to hold whole. `visit` gets each member as soon as it has been parsed,
/// and the member is then discarded.
void parseJsonMembers(std::string_view text, const std::string& source,
                      const std::function<void(std::string key, const Json& value)>& visit);

/// A quick count of what a JSON text holds, made without allocating, so that a huge one can be refused before
/// it is parsed.
struct JsonCensus {
    int64_t values = 0;
    /// The most members that one object has.
    int64_t widestObject = 0;

    static JsonCensus of(std::string_view text);
    /// Throws InputError, naming `source`, if the text has more values than any real model's file does.
    void requireModest(const std::string& source) const;
};

/// Writes `json` as text, on one line unless `indent` is given. It never fails: bytes that are not UTF-8
/// become U+FFFD, and NaN and infinity become null. Control characters are escaped.
std::string dumpJson(const Json& json, int indent = -1);

/// Adds a member in constant time, where `object[key]` would search. The key must not be in the object
/// already.
void appendMember(Json& object, std::string key, Json value);

}  // namespace layerlane
