#include "core/plan/plan.h"

#include "core/base/module_path.h"

namespace layerlane {

const Placement* Plan::find(std::string_view path) const {
    for (;; path = parentPath(path)) {
        if (const auto found = entries_.find(path); found != entries_.end()) return &found->second;
        if (path.empty()) return nullptr;
    }
}

void Plan::assign(const std::string& path, Placement placement) {
    for (auto entry = entries_.lower_bound(path);
         entry != entries_.end() && entry->first.starts_with(path);) {
        entry = isWithin(entry->first, path) ? entries_.erase(entry) : std::next(entry);
    }
    const Placement* inherited = find(path);
    if (inherited == nullptr || *inherited != placement) set(path, placement);
}

}  // namespace layerlane
