#pragma once

#include <QObject>
#include <QUndoStack>

#include <memory>
#include <optional>
#include <vector>

#include "core/plan/fit.h"
#include "core/plan/model_summary.h"
#include "core/plan/planner.h"
#include "core/plan/project.h"
#include "core/profile/run_result.h"
#include "core/protocol/messages.h"

namespace layerlane::ui {

using ModuleIds = std::vector<ModuleId>;

/// One run's figures, with the plan that they belong to.
struct Measurement {
    Plan plan;
    Layout layout;
    RunProfile profile;
    bool simulated = false;
    /// This computer as the run found it, with the rates known before the run.
    Machine machine;
    /// Both nothing until the run has finished.
    std::optional<RunResult> result;
    std::optional<Prediction> prediction;
};

/// The open project: its model, plan, history, selection and latest run. Every view shows this and edits
/// this.
class Document : public QObject {
    Q_OBJECT

public:
    /// Plans the model if the project has no plan. Throws InputError if its plan does not suit the model.
    /// `file` is empty for a project that has not been saved.
    Document(Project project, QString file, ModelSummary model, Machine detected);

    const Project& project() const { return project_; }
    const QString& file() const { return file_; }
    const ModelSummary& model() const { return model_; }
    const Outline& outline() const { return model_.outline; }
    const Plan& plan() const { return project_.active().plan; }
    const Machine& machine() const { return machine_; }
    const Layout& layout() const { return layout_; }
    const Fit& fit() const { return fit_; }
    const Prediction& prediction() const { return prediction_; }
    /// Without what the user changed.
    const Machine& computer() const { return detected_; }
    bool canSimulateGpus() const { return machine_.gpuCount() == 0 || machine_.isSimulated(); }
    /// What to say if the plan needs a GPU that the machine lacks; else empty.
    QString missingGpuProblem() const;
    protocol::Job job() const { return {project_.model, project_.machine, plan(), project_.workload}; }

    // Each of these is one step that can be undone.
    void moveModules(const ModuleIds& modules, Lane lane);
    void runModulesOn(const ModuleIds& modules, Lane device);
    void storeModulesAs(const ModuleIds& modules, Precision precision);
    void pinModules(const ModuleIds& modules, bool pinned);
    void setBufferedReads(bool buffered);
    void placeAutomatically(Strategy strategy, bool forAccelerate);
    void importPlan(const Plan& imported);
    /// Null means this computer.
    void describeMachine(const Json& description);
    void moveOffMissingGpus();
    /// Nothing restores the default.
    void setBudget(Lane lane, std::optional<int64_t> bytes);
    void addSimulatedGpu(int64_t capacity);
    void removeLastSimulatedGpu();
    QUndoStack& history() { return history_; }

    void setWorkload(const Workload& workload);

    const ModuleIds& selection() const { return selection_; }
    void select(const ModuleIds& modules);
    QString describe(const ModuleIds& modules) const;

    /// Null before the first run.
    const Measurement* measurement() const { return measurement_.get(); }
    bool isMeasurementCurrent() const { return measurement_ && measurement_->plan == plan(); }
    /// The figures of the previous run stay until the first of the new one's arrive.
    void beginRun();
    void addSamples(const std::vector<ModuleSample>& samples);
    void finishRun(const RunResult& result);

    bool isModified() const { return workloadEdited_ || !history_.isClean(); }
    /// Throws Error, leaving any old file whole.
    void saveAs(const QString& file);

signals:
    void planChanged();
    void selectionChanged();
    void measurementChanged();
    void savedStateChanged();

private:
    class Edit;

    std::string planSource() const;
    void edit(const QString& label, const Plan& plan, const MachineSettings& settings);
    void recalculate();
    void restoreMeasurement();
    Machine runningMachine() const;
    void learnFromMeasurement();

    Project project_;
    QString file_;
    ModelSummary model_;
    /// Refined by each run.
    Machine detected_;
    Machine machine_;
    Layout layout_;
    Fit fit_;
    Prediction prediction_;
    QUndoStack history_;
    bool workloadEdited_ = false;
    ModuleIds selection_;
    std::unique_ptr<Measurement> measurement_;
    std::unique_ptr<Measurement> nextMeasurement_;
    /// The plan that the project's stored result belongs to.
    Plan planOfResult_;
};

}  // namespace layerlane::ui
