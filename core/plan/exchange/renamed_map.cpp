#include "core/plan/exchange/renamed_map.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/plan/exchange/transformers_names.h"

namespace layerlane {
namespace {

/// The fastest and the slowest lane of the tensors at or below a name.
struct LaneSpan {
    Lane fastest;
    Lane slowest;
};
using LaneSpans = std::unordered_map<std::string_view, LaneSpan>;

void widenSpan(LaneSpans& spans, std::string_view name, Lane lane) {
    LaneSpan& span = spans.try_emplace(name, LaneSpan{lane, lane}).first->second;
    span = {std::min(span.fastest, lane), std::max(span.slowest, lane)};
}

/// For each alias, the name of what cannot be divided. That is the tensor, or else the module in which
/// transformers stacks experts, together with whatever else the checkpoint keeps for each of them.
std::vector<std::string_view> indivisibleParts(const std::vector<TensorAlias>& aliases) {
    constexpr std::string_view experts = ".experts.";
    const auto holderOf = [&](std::string_view name) {
        const size_t at = name.find(experts);
        return name.substr(0, at == std::string_view::npos ? at : at + experts.size() - 1);
    };
    std::unordered_set<std::string_view> stacks;
    for (const TensorAlias& alias : aliases) {
        if (holderOf(alias.name) == parentPath(alias.name)) stacks.insert(holderOf(alias.name));
    }
    std::vector<std::string_view> parts;
    parts.reserve(aliases.size());
    for (const TensorAlias& alias : aliases)
        parts.push_back(stacks.contains(holderOf(alias.name)) ? holderOf(alias.name) : alias.name);
    return parts;
}

}  // namespace

Json renamedDeviceMap(const Layout& layout, std::vector<std::string>& notes) {
    const Outline& outline = layout.outline();
    if (renamingOf(outline) == Renaming::Irregular && !layout.laneOf(rootModule)) {
        throw InputError(
            concat("transformers rearranges the tensors of ", inQuotes(outline[rootModule].className),
                   " on loading in a way that Layerlane cannot follow, so it would refuse a map with "
                   "their names. Give transformers device_map=\"auto\" and a max_memory instead."));
    }
    const std::vector<TensorAlias> aliases = transformersNames(outline);
    const std::vector<std::string_view> parts = indivisibleParts(aliases);
    LaneSpans ofParts;
    for (size_t at = 0; at < parts.size(); ++at)
        widenSpan(ofParts, parts[at], layout[aliases[at].owner].lane);
    const auto divided = std::ranges::find_if(
        parts, [&](std::string_view part) { return ofParts.at(part).fastest != ofParts.at(part).slowest; });
    if (divided != parts.end()) {
        notes.push_back(concat("transformers joins several tensors into one, as in ", inQuotes(*divided),
                               ", so each such is on the slowest lane that any of its pieces was on."));
    }

    LaneSpans spans;
    for (const auto& [part, span] : ofParts) {
        for (std::string_view path = part; !path.empty(); path = parentPath(path))
            widenSpan(spans, path, span.slowest);
        widenSpan(spans, "", span.slowest);
    }
    const auto isUniform = [&](std::string_view path) {
        return spans.at(path).fastest == spans.at(path).slowest;
    };
    Json map = Json::object();
    std::unordered_set<std::string_view> written;
    for (std::string_view key : parts) {
        while (!key.empty() && isUniform(parentPath(key))) key = parentPath(key);
        const Lane lane = spans.at(key).slowest;
        if (written.insert(key).second)
            appendMember(map, std::string(key), lane.isGpu() ? Json(lane.gpuIndex()) : Json(lane.key()));
    }
    return map;
}

}  // namespace layerlane
