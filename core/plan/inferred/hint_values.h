#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "core/base/json.h"

// Reading settings that no family's code has checked. Whatever is absent or makes no sense gives the
// fallback.
namespace layerlane {

/// Sizes past these are nonsense, and their products could overflow.
constexpr int64_t largestHint = 1 << 18;
constexpr int64_t largestHintedCount = 1 << 12;

inline const Json& hintAt(const Json& object, const char* key) {
    static const Json absent;
    const auto found = object.find(key);
    return found == object.end() ? absent : *found;
}

inline std::string hintedText(const Json& value) {
    return value.is_string() ? value.get<std::string>().substr(0, 100) : "";
}

/// The settings of one layer. Where a key has a list, that has a value for each layer.
struct LayerSettings {
    const Json& all;
    size_t layer = 0;

    const Json& operator[](const char* key) const {
        const Json& setting = hintAt(all, key);
        return setting.is_array() && layer < setting.size() ? setting[layer] : setting;
    }

    /// Under the first of the keys that has one.
    int64_t size(std::initializer_list<const char*> keys, int64_t fallback = 0,
                 int64_t most = largestHint) const {
        for (const char* key : keys) {
            const Json& value = (*this)[key];
            if (value.is_number_integer() && value.get<int64_t>() >= 0 && value.get<int64_t>() <= most)
                return value.get<int64_t>();
        }
        return fallback;
    }

    /// The same for a number of heads or layers, or the size of one head.
    int64_t count(std::initializer_list<const char*> keys, int64_t fallback = 0) const {
        return size(keys, fallback, largestHintedCount);
    }
};

}  // namespace layerlane
