#include "core/plan/fused_outline.h"

#include <algorithm>

namespace layerlane {

Plan FusedOutline::keepingJointsWhole(Plan plan, std::optional<Lane> lane) const {
    for (const FusedJoint& joint : joints) {
        std::vector<Placement> places;
        for (const std::string& part : joint.parts) {
            if (const Placement* place = plan.find(part)) places.emplace_back(*place).pinned = false;
        }
        if (places.empty() || std::ranges::count(places, places.front()) == std::ssize(places)) continue;
        Placement slowest = std::ranges::max(places, {}, &Placement::lane);
        if (lane) slowest.lane = lane->on(slowest.host());
        for (const std::string& part : joint.parts) plan.set(part, slowest);
    }
    return plan;
}

Plan FusedOutline::translate(const Plan& whole) const {
    Plan plan;
    for (const auto& [path, placement] : whole.entries()) {
        if (modules.find(path)) plan.set(path, placement);
    }
    for (const FusedJoint& joint : joints) {
        if (const Placement* place = whole.find(joint.parts.front())) plan.set(joint.path, *place);
    }
    return plan;
}

Json FusedOutline::toJson() const {
    Json list = Json::array();
    for (const FusedJoint& joint : joints) list.push_back({{"path", joint.path}, {"parts", joint.parts}});
    return {{"modules", modules.toJson()}, {"joints", std::move(list)}};
}

FusedOutline FusedOutline::fromJson(const JsonView& view) {
    FusedOutline fused{Outline::fromJson(view["modules"]), {}};
    for (const JsonView& entry : view["joints"].elements()) {
        FusedJoint joint{entry["path"].text(), {}};
        for (const JsonView& part : entry["parts"].elements()) joint.parts.push_back(part.text());
        if (joint.parts.empty()) entry["parts"].expect("a list of modules");
        fused.joints.push_back(std::move(joint));
    }
    return fused;
}

}  // namespace layerlane
