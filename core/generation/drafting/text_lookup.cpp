#include "core/generation/drafting/text_lookup.h"

#include <algorithm>

namespace layerlane {

Recurrence Recurrence::in(std::span<const int64_t> text) {
    Recurrence best;
    for (size_t next = text.size(); next-- > 1 && best.matched < longestMatch;) {
        size_t matched = 0;
        while (matched < std::min(next, longestMatch) &&
               text[next - 1 - matched] == text[text.size() - 1 - matched])
            ++matched;
        if (matched > best.matched) best = {matched, next};
    }
    return best;
}

}  // namespace layerlane
