#include "core/plan/precision_rules.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {

PrecisionRules::PrecisionRules(const std::string& text, const Outline& outline) {
    for (const std::string& item : split(text, ',')) {
        const size_t equals = item.rfind('=');
        const std::string target(
            equals == std::string::npos ? "" : trimmed(std::string_view(item).substr(0, equals)));
        const auto precision = parsePrecision(item.substr(equals + 1));
        if (!precision) {
            throw InputError(concat(inQuotes(item), " names no precision. Use ", precisionChoices,
                                    ", alone or after a module or a lane, as in disk=int8."));
        }
        const auto module = outline.find(target);
        const auto lane = module ? std::nullopt : Lane::parse(target);
        if (!module && !lane) {
            throw InputError(concat(inQuotes(target), " is neither a module nor a lane. Did you mean ",
                                    inQuotes(outline.nearestPath(target)), "?"));
        }
        rules_.push_back(
            {module.value_or(rootModule), outline[module.value_or(rootModule)].end, lane, *precision});
    }
}

Plan PrecisionRules::applyTo(Plan plan, const Outline& outline) const {
    for (const Rule& rule : rules_)
        plan = storedAs(plan, Layout(outline, plan), {rule.module}, rule.precision, rule.lane);
    return plan;
}

Placement PrecisionRules::applyTo(Placement placement, ModuleId id) const {
    for (const Rule& rule : rules_) {
        if (id >= rule.module && id < rule.end && rule.lane.value_or(placement.lane) == placement.lane)
            placement.precision = rule.precision;
    }
    return placement;
}

PrecisionRules PrecisionRules::narrowedTo(const HostShare& share) const {
    const auto within = [&](ModuleId id) {
        return static_cast<ModuleId>(std::ranges::lower_bound(share.ids(), id) - share.ids().begin());
    };
    PrecisionRules own;
    for (const Rule& rule : rules_) {
        if (rule.lane && rule.lane->host() != share.host()) continue;
        own.rules_.push_back({within(rule.module), within(rule.end),
                              rule.lane ? std::optional(rule.lane->on({})) : std::nullopt, rule.precision});
    }
    return own;
}

bool PrecisionRules::dependOnLanes() const {
    return std::ranges::any_of(rules_, [](const Rule& rule) { return rule.lane.has_value(); });
}

}  // namespace layerlane
