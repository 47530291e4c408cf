#pragma once

#include <QObject>
#include <QUndoStack>

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/report/protocol/messages.h"
#include "core/report/view/problems.h"
#include "core/report/view/situation.h"
#include "ui/state/conversation_log.h"
#include "ui/state/run_log.h"

namespace layerlane::ui {

using ModuleIds = std::vector<ModuleId>;

/// The part of a project that undo brings back.
struct Revision {
    struct Entry {
        PlanId id = 0;
        std::string name;
        Plan plan;
        bool fused = false;

        bool operator==(const Entry&) const = default;
    };

    std::vector<Entry> plans;
    size_t activeIndex = 0;
    MachineSettings machine;
    /// The workload is typed rather than edited in steps, so these are here only when a step changes them.
    std::optional<int64_t> context;
    std::optional<Speedups> speedups;

    bool operator==(const Revision&) const = default;
    Entry& active() { return plans.at(activeIndex); }
    const Entry& active() const { return plans.at(activeIndex); }
};

/// The open project: its model, plans, history, selection, runs and conversation. Every view shows this;
/// edits.h changes it.
class Document : public QObject {
    Q_OBJECT

public:
    /// Plans the model where the project has not. Throws InputError if a plan does not suit the model. `file`
    /// is empty for a project that has not been saved.
    Document(Project project, QString file, protocol::Opened opened);

    const QString& file() const { return file_; }
    /// The file's name, or else the model's.
    QString title() const;
    /// Names the model and the active plan, for a picture that leaves the window.
    QString describePlan() const;
    /// What opens it again: its file, or else its model.
    QString address() const;
    const ModelReference& reference() const { return project_.model; }
    const ModelSummary& model() const { return model_; }
    const Outline& outline() const { return model_.outline; }
    /// The file that holds one of a module's tensors; empty if that is not known.
    QString shardOf(ModuleId id, size_t tensor) const;
    const Workload& workload() const { return project_.workload; }
    const Revision& revision() const { return revision_; }
    /// Without what the user changed.
    const Machine& computer() const { return detected_; }
    /// Takes the lanes and the links of the other computers that `reached` has. Others stay as they were
    /// known.
    void learnOfComputers(const Machine& reached);
    /// As a run would find it.
    Machine runningMachine() const;
    bool canSimulateGpus() const { return machine().gpuCount() == 0 || machine().isSimulated(); }
    protocol::Job job() const { return {project_.model, revision_.machine, plan(), workload(), isFused()}; }

    /// Valid until the next change.
    const Situation& situationOf(size_t planIndex) const;
    // Of the active plan.
    const Situation& situation() const { return situationOf(revision_.activeIndex); }
    const Plan& plan() const { return revision_.active().plan; }
    bool isFused() const { return revision_.active().fused; }
    const Machine& machine() const { return situation().machine; }
    const Layout& layout() const { return situation().layout; }
    const Fit& fit() const { return situation().fit; }
    const Prediction& prediction() const { return situation().prediction; }

    /// One step that can be undone, unless it changes nothing.
    void commit(QString label, Revision revision);
    QUndoStack& history() { return history_; }
    PlanId newPlanId() { return ++lastPlanId_; }
    void setWorkload(const Workload& edited);

    /// Plans are judged with room for this, whatever the workload's context.
    const SampleNeed& sampleNeed() const { return sampleNeed_; }
    /// 0 if the longest sample is surely shorter than the context.
    void setSampleTokens(int64_t tokens);

    const std::vector<MatrixGroup>& matrices() const;
    /// Empty until they have been measured for this model.
    const Losses& losses() const { return project_.losses; }
    void setLosses(Losses measured);
    /// Nothing until then.
    std::optional<double> lossOf(const Layout& placed) const;

    /// In model order.
    const ModuleIds& selection() const { return selection_; }
    void select(ModuleIds modules);
    QString describe(const ModuleIds& modules) const;

    RunLog& runs() { return runs_; }
    const RunLog& runs() const { return runs_; }
    /// The active plan's latest run, which may be of its earlier placements; or null.
    const Measurement* measurement() const { return runs_.latestOf(revision_.active().id); }
    /// The same, but null if the plan has changed since.
    const Measurement* currentMeasurement() const;
    /// Also refines the rates by it, and keeps its use of experts for the planner.
    void finishRun(const RunResult& result, Words words);
    /// Keeps the figures of a run that was stopped, or failed.
    void keepUnfinishedRun();

    /// Whether the model can hold a conversation. A project keeps its own either way.
    bool converses() const { return converses_; }
    /// How the model's own files ask for tokens to be chosen.
    const Sampling& ownSampling() const { return ownSampling_; }
    ConversationLog& conversation() { return conversation_; }

    bool isModified() const { return isUnsaved_ || !history_.isClean(); }
    /// Whether it holds anything that the user chose, as against what opening the model gave.
    bool isUsers() const { return isModified() || !file_.isEmpty(); }
    /// Whether it holds losses, or figures that it would save.
    bool hasMeasurements() const;
    void markUnsaved();
    /// As it would be saved.
    Project snapshot() const;
    /// Throws Error, leaving any old file whole.
    void saveAs(const QString& file);
    /// Whether something else has written to its file since that was opened or saved.
    bool wasChangedElsewhere() const;
    /// For a document that was made from `earlier`, and not read from the file again.
    void continueFrom(const Document& earlier);

signals:
    /// The plans, the machine, its rates, or the size of the workload.
    void planChanged();
    /// The first two of those.
    void revised();
    void workloadChanged();
    void selectionChanged();
    void lossesChanged();
    void savedStateChanged();

private:
    class Edit;

    void adoptRates(const Machine& refined);
    void recalculate();

    /// Its plans, machine and conversation are out of date, and kept for the fields that this version does
    /// not know.
    Project project_;
    QString file_;
    /// Of the file as it was opened or saved.
    QByteArray fileDigest_;
    ModelSummary model_;
    /// Null if it cannot be fused.
    std::shared_ptr<const FusedOutline> fusedOutline_;
    std::map<int64_t, std::string> shards_;
    /// Refined by each run.
    Machine detected_;
    Revision revision_;
    mutable std::map<size_t, Situation> situations_;
    mutable std::optional<std::vector<MatrixGroup>> matrices_;
    SampleNeed sampleNeed_;
    PlanId lastPlanId_ = 0;
    QUndoStack history_;
    /// In ways that the history does not know of.
    bool isUnsaved_ = false;
    ModuleIds selection_;
    RunLog runs_;
    bool converses_;
    Sampling ownSampling_;
    ConversationLog conversation_;
};

}  // namespace layerlane::ui
