#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

/// SentencePiece's precompiled normalizer: a double-array trie from characters to their replacements.
class CharacterMap {
public:
    /// From its bytes in base64.
    explicit CharacterMap(const JsonView& setting);

    std::string apply(std::string_view text) const;

private:
    /// The replacement of the shortest key that `text` starts with.
    std::optional<std::string_view> lookUp(std::string_view text) const;
    std::string_view replacementAt(size_t offset) const;
    uint32_t unitAt(size_t position) const { return position < units_.size() ? units_[position] : 0; }

    std::vector<uint32_t> units_;
    /// Each ends with a zero byte.
    std::string replacements_;
};

}  // namespace layerlane
