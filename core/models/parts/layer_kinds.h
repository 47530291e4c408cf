#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/base/strings.h"

namespace layerlane {

/// The position in `kinds` of an entry of layer_types, or of a list like it. It may have an older name.
/// Throws NotBuiltIn if it is none of them.
inline size_t readLayerKind(const JsonView& entry, const std::vector<std::string>& kinds) {
    static const std::map<std::string, std::string> olderNames = {
        {"attention", "full_attention"},
        {"deepseek_sparse_attention", "indexed_attention"},
        {"mamba", "linear_attention"},
        {"qwen_sparse_attention", "indexed_attention"}};
    const auto renamed = olderNames.find(entry.text());
    const auto found = std::ranges::find(kinds, renamed != olderNames.end() ? renamed->second : entry.text());
    if (found == kinds.end()) entry.expectBuiltIn(join(kinds, ", "));
    return found - kinds.begin();
}

}  // namespace layerlane
