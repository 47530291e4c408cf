#pragma once

#include <QObject>

#include <map>
#include <optional>
#include <set>

#include "core/report/view/measurement.h"

namespace layerlane::ui {

/// Stays with a plan through renaming and undo.
using PlanId = int;

/// Whether a project keeps a run's text and tokens with its figures. Those of a turn are in the conversation,
/// and those of a client's request are the client's.
enum class Words : uint8_t { Kept, Dropped };

/// The latest run of each plan of a document.
class RunLog : public QObject {
    Q_OBJECT

public:
    /// Null if it has had none.
    const Measurement* latestOf(PlanId plan) const;
    /// What a project keeps of the plan's last run; null unless that had these placements, and was
    /// fused alike.
    Json storedResult(PlanId plan, const Plan& placements, bool fused) const;
    void restore(PlanId plan, const Outline& outline, const NamedPlan& named, const Machine& machine);

    /// The figures of the previous run stay until the first of the new one's arrive.
    void begin(PlanId plan, Measurement fresh);
    void continueWith(PlanId plan, const Plan& placements, const Machine& machine);
    void add(const std::vector<CallRecord>& records);
    void add(const TracePiece& piece);
    void add(const std::vector<CallShapes>& calls);
    void add(const Routing& routing);
    /// Null if no run was begun.
    const Measurement* finish(const RunResult& result, const std::string& dtype, Words words);
    /// For a run that has ended without a result. False if it left no figures that are worth saving.
    bool keepUnfinished();

    /// Whether the plots draw the plan over the active one.
    bool isOverlaid(PlanId plan) const { return !notOverlaid_.contains(plan); }
    void setOverlaid(PlanId plan, bool overlaid);

signals:
    /// Hundreds of times a second in a fast run.
    void changed();
    void shapesArrived();

private:
    Measurement* running();

    std::map<PlanId, Measurement> latest_;
    std::map<PlanId, std::pair<Plan, Json>> stored_;
    PlanId runningPlan_ = 0;
    std::optional<Measurement> upcoming_;
    std::set<PlanId> notOverlaid_;
};

}  // namespace layerlane::ui
