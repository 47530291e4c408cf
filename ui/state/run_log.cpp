#include "ui/state/run_log.h"

#include "core/report/profile/refinement.h"
#include "core/report/profile/stopped_run.h"

namespace layerlane::ui {

const Measurement* RunLog::latestOf(PlanId plan) const {
    const auto found = latest_.find(plan);
    return found != latest_.end() ? &found->second : nullptr;
}

Json RunLog::storedResult(PlanId plan, const Plan& placements, bool fused) const {
    const auto found = stored_.find(plan);
    if (found == stored_.end() || found->second.first != placements) return {};
    const Json& result = found->second.second;
    return (result.contains("fused") && result["fused"] == true) == fused ? result : Json();
}

void RunLog::restore(PlanId plan, const Outline& outline, const NamedPlan& named, const Machine& machine) {
    stored_[plan] = {named.plan, named.result};
    if (auto measurement = Measurement::stored(outline, named, machine))
        latest_.emplace(plan, std::move(*measurement));
}

void RunLog::begin(PlanId plan, Measurement fresh) {
    runningPlan_ = plan;
    upcoming_ = std::move(fresh);
}

void RunLog::continueWith(PlanId plan, const Plan& placements, const Machine& machine) {
    const Measurement* before = upcoming_ ? &*upcoming_ : latestOf(runningPlan_);
    if (before != nullptr) begin(plan, before->continuedWith(placements, machine));
}

Measurement* RunLog::running() {
    if (upcoming_) latest_.insert_or_assign(runningPlan_, std::move(*upcoming_));
    upcoming_.reset();
    const auto found = latest_.find(runningPlan_);
    return found != latest_.end() ? &found->second : nullptr;
}

void RunLog::add(const std::vector<CallRecord>& records) {
    Measurement* run = running();
    if (run == nullptr) return;
    for (const CallRecord& record : records) run->profile.add(record);
    emit changed();
}

void RunLog::add(const TracePiece& piece) {
    Measurement* run = running();
    if (run == nullptr) return;
    run->trace.add(piece);
    emit changed();
}

void RunLog::add(const std::vector<CallShapes>& calls) {
    Measurement* run = running();
    if (run == nullptr) return;
    for (const CallShapes& call : calls) run->shapes[{call.module, call.phase}] = call;
    emit shapesArrived();
}

void RunLog::add(const Routing& routing) {
    Measurement* run = running();
    if (run == nullptr) return;
    run->routing = routing;
    emit changed();
}

const Measurement* RunLog::finish(const RunResult& result, const std::string& dtype, Words words) {
    Measurement* run = running();
    if (run == nullptr) return nullptr;
    run->finish(result);
    Json report =
        storedReport(result, run->profile, run->layout, run->prediction, conditionsOf(run->machine, dtype));
    if (words == Words::Dropped) report.update({{"text", nullptr}, {"token_ids", Json::array()}});
    stored_[runningPlan_] = {run->plan, std::move(report)};
    emit changed();
    return run;
}

bool RunLog::keepUnfinished() {
    const Measurement* run = upcoming_ ? nullptr : latestOf(runningPlan_);
    if (run == nullptr || run->result) return false;
    const StoppedRun stopped{run->layout, run->profile, run->prediction.shape, run->simulated, run->fused};
    if (!stopped.supersedes(storedResult(runningPlan_, run->plan, run->fused))) return false;
    stored_[runningPlan_] = {run->plan, stopped.storedReport()};
    return true;
}

void RunLog::setOverlaid(PlanId plan, bool overlaid) {
    if (overlaid == isOverlaid(plan)) return;
    if (notOverlaid_.erase(plan) == 0) notOverlaid_.insert(plan);
    emit changed();
}

}  // namespace layerlane::ui
