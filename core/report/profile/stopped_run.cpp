#include "core/report/profile/stopped_run.h"

namespace layerlane {

Json StoppedRun::report(const std::vector<ModuleId>& modules) const {
    Json json = {
        {"stopped", true},      {"figures", kindOfFigures()},          {"fused", fused},
        {"batch", shape.batch}, {"prompt_tokens", shape.promptTokens}, {"max_new_tokens", shape.newTokens}};
    const RunProfile::Entry& whole = profile[rootModule];
    if (whole.prompt.total() > 0) json["prefill_seconds"] = whole.times(Phase::Prompt).total();
    if (whole.generationSteps > 0) json["seconds_per_token"] = whole.times(Phase::Generation).total();
    Json& list = json["modules"] = Json::array();
    for (const ModuleId id : modules) {
        const RunProfile::Entry entry = profile.inclusive(layout.outline(), id);
        if (!entry.ran()) continue;
        list.push_back({{"path", layout.outline()[id].path},
                        {"lane", layout.laneKeyOf(id)},
                        {"runs_on", layout[id].runsOn.key()}});
        list.back().update(entryToJson(entry));
    }
    return json;
}

Json StoppedRun::storedReport() const {
    std::vector<ModuleId> kept = layout.outline().layers();
    if (kept.front() != rootModule) kept.insert(kept.begin(), rootModule);
    Json json = {{"model_bytes", layout.outline()[rootModule].bytes}};
    json.update(report(kept));
    return json;
}

bool StoppedRun::supersedes(const Json& stored) const {
    return !profile.isEmpty() && (profile[rootModule].ran() || !stored.contains("prefill_seconds"));
}

std::optional<RunShape> StoppedRun::shapeIn(const JsonView& report) {
    if (!report["stopped"].flagOr(false)) return std::nullopt;
    return RunShape{report["batch"].integerOr(1, 1, RunShape::largestBatch),
                    report["prompt_tokens"].integerOr(1, 1, RunShape::mostTokens),
                    report["max_new_tokens"].integerOr(0, 0, RunShape::mostTokens)};
}

}  // namespace layerlane
