#include "core/report/profile/check_finding.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

Json CheckFinding::toJson() const {
    Json json = {{"stage", stage},   {"stage_title", stageTitle}, {"name", name},
                 {"passed", passed}, {"detail", detail},          {"seconds", seconds}};
    if (!figures.is_null()) json["figures"] = figures;
    return json;
}

CheckFinding CheckFinding::fromJson(const JsonView& view) {
    return {static_cast<int>(view["stage"].integer(0, 100)),
            view["stage_title"].text(),
            view["name"].text(),
            view["passed"].flag(),
            view["detail"].text(),
            view["figures"].json(),
            view["seconds"].number()};
}

std::string CheckReport::add(const CheckFinding& finding) {
    const bool beginsStage = findings.empty() || findings.back().stage != finding.stage;
    findings.push_back(finding);
    return concat(beginsStage ? concat(finding.stage, ". ", finding.stageTitle, "\n") : "",
                  finding.passed ? "   ok      " : "   FAILED  ", finding.name, ": ", finding.detail, "\n");
}

int64_t CheckReport::failures() const {
    return std::ranges::count(findings, false, &CheckFinding::passed);
}

std::string CheckReport::conclusion() const {
    if (failures() > 0 && findings.back().stage == 1) return "The check failed: there is no GPU that works.";
    if (failures() > 0)
        return concat("The check failed, in ", failures(), " of ", findings.size(), " cases.");
    return concat("All ", findings.size(), " cases passed, in ", formatSeconds(seconds), ".",
                  simulated ? " The GPUs were simulated, so this says nothing of a real card." : "");
}

Json CheckReport::toJson() const {
    Json cases = Json::array();
    for (const CheckFinding& finding : findings) cases.push_back(finding.toJson());
    return {{"release", LAYERLANE_VERSION},
            {"passed", failures() == 0},
            {"simulated", simulated},
            {"seconds", seconds},
            {"cases", cases}};
}

}  // namespace layerlane
