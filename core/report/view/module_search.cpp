#include "core/report/view/module_search.h"

#include <algorithm>
#include <set>

#include "core/base/module_path.h"
#include "core/plan/cards.h"

namespace layerlane {
namespace {

char lowerCase(char character) {
    return character >= 'A' && character <= 'Z' ? static_cast<char>(character + 32) : character;
}

bool mentions(std::string_view text, std::string_view wanted) {
    return wanted.empty() ||
           !std::ranges::search(text, wanted, {}, [](char each) { return lowerCase(each); }).empty();
}

std::vector<ModuleId> modulesMentioning(const Outline& outline, std::string_view wanted) {
    std::vector<ModuleId> found;
    for (ModuleId id = rootModule + 1; id < outline.size();) {
        const OutlineModule& module = outline[id];
        // A match is in all the paths below too, and one that ended in the parent's part was found there.
        const size_t inherited = outline[module.parent].path.size();
        if (mentions(std::string_view(module.path).substr(inherited - std::min(inherited, wanted.size())),
                     wanted)) {
            while (id < module.end) found.push_back(id++);
            continue;
        }
        if (mentions(module.className, wanted)) found.push_back(id);
        ++id;
    }
    return found;
}

/// Only the latest star is ever returned to, which keeps this from being exponential.
bool matchesGlob(std::string_view text, std::string_view pattern) {
    size_t at = 0;
    size_t afterStar = std::string_view::npos;
    size_t starEnd = 0;
    for (size_t position = 0; position < text.size();) {
        if (at < pattern.size() && pattern[at] == '*') {
            afterStar = ++at;
            starEnd = position;
        } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == text[position])) {
            ++at;
            ++position;
        } else if (afterStar != std::string_view::npos) {
            at = afterStar;
            position = ++starEnd;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

}  // namespace

std::vector<ModuleId> findModules(const Outline& outline, std::string_view query) {
    const std::string wanted = lowered(trimmed(query));
    if (wanted.find_first_of("*?") == std::string::npos) return modulesMentioning(outline, wanted);
    const std::string pattern = wanted.starts_with('*') ? wanted : "*." + wanted;
    std::vector<ModuleId> found;
    std::string text;
    for (ModuleId id = rootModule + 1; id < outline.size(); ++id) {
        text = ".";
        text += outline[id].path;
        std::ranges::transform(text, text.begin(), [](char each) { return lowerCase(each); });
        if (matchesGlob(text, pattern)) found.push_back(id);
    }
    return found;
}

std::vector<ModuleId> inEveryLayer(const Outline& outline, const std::vector<ModuleId>& modules) {
    std::vector<ModuleId> all = modules;
    std::set<std::pair<ModuleId, std::string_view>> done;
    for (const ModuleId id : modules) {
        const PartOfLayer part(outline, id);
        if (part.list == id || !done.emplace(part.list, part.below).second) continue;
        for (const ModuleId layer : outline[part.list].children) {
            const auto same =
                part.below.empty() ? layer : outline.find(joinPath(outline[layer].path, part.below));
            if (same) all.push_back(*same);
        }
    }
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    return all;
}

std::vector<ModuleId> outermostWithTensors(const Outline& outline, const std::vector<ModuleId>& modules) {
    std::vector<ModuleId> outermost;
    for (const ModuleId id : modules) {
        if (outline[id].holdsTensors && !outline[id].isDormant &&
            (outermost.empty() || id >= outline[outermost.back()].end))
            outermost.push_back(id);
    }
    return outermost;
}

std::vector<std::string> tiedTo(const std::vector<std::vector<std::string>>& tiedGroups,
                                const OutlineModule& module) {
    std::vector<std::string> others;
    for (const OutlineTensor& tensor : module.tensors) {
        if (!tensor.isTied) continue;
        for (const std::vector<std::string>& group : tiedGroups) {
            if (group.front() == tensor.storage)
                std::ranges::remove_copy(group, std::back_inserter(others), tensor.name);
        }
    }
    return others;
}

}  // namespace layerlane
