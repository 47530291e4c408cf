#include "ui/document.h"

#include <QFileInfo>

#include <algorithm>

#include "core/base/error.h"
#include "core/platform/file.h"
#include "core/profile/refinement.h"
#include "ui/text.h"

namespace layerlane::ui {
namespace {

Project withPlan(Project project, const ModelSummary& model, const Machine& detected) {
    project.workload.context = std::min(project.workload.context, model.positionLimit);
    Plan& plan = project.active().plan;
    if (plan.entries().empty()) {
        plan = makePlan(model.outline, detected.with(project.machine), PlanRequest::of(project.workload));
    }
    return project;
}

}  // namespace

/// Swaps a plan and machine settings with the document's, which both does and undoes.
class Document::Edit final : public QUndoCommand {
public:
    Edit(Document& document, const QString& label, Plan plan, MachineSettings settings)
        : QUndoCommand(label), document_(document), plan_(std::move(plan)), settings_(std::move(settings)) {}

    void undo() override { redo(); }
    void redo() override {
        std::swap(plan_, document_.project_.active().plan);
        std::swap(settings_, document_.project_.machine);
        document_.recalculate();
    }

private:
    Document& document_;
    Plan plan_;
    MachineSettings settings_;
};

Document::Document(Project project, QString file, ModelSummary model, Machine detected)
    : project_(withPlan(std::move(project), model, detected)),
      file_(std::move(file)),
      model_(std::move(model)),
      detected_(std::move(detected)),
      machine_(detected_.with(project_.machine)),
      layout_(outline(), plan(), planSource()),
      fit_(layout_, machine_, project_.workload.plannedShape()),
      prediction_(layout_, machine_, project_.workload.timedShape()),
      planOfResult_(plan()) {
    connect(&history_, &QUndoStack::cleanChanged, this, &Document::savedStateChanged);
    restoreMeasurement();
}

std::string Document::planSource() const {
    return file_.isEmpty() ? "The plan" : QFileInfo(file_).fileName().toStdString();
}

void Document::restoreMeasurement() {
    const JsonView stored(project_.active().result, planSource());
    if (!stored) return;
    try {
        const RunResult result = RunResult::fromJson(stored);
        measurement_ = std::make_unique<Measurement>(
            Measurement{plan(), layout_, RunProfile::fromJson(stored["modules"], outline()), result.simulated,
                        runningMachine(), result});
        if (stored["conditions"].textOr("") == conditionsOf(runningMachine(), model_.dtype))
            learnFromMeasurement();
    } catch (const InputError&) {
        measurement_.reset();  // The plan is worth opening without its figures.
    }
}

Machine Document::runningMachine() const {
    return detected_.with(project_.machine.forRunningOn(detected_));
}

void Document::learnFromMeasurement() {
    Measurement& run = *measurement_;
    if (!run.result) return;
    run.prediction.emplace(run.layout, run.machine, run.result->shape());
    const Machine refined = refinedBy(run.machine, run.layout, *run.result, run.profile);
    for (MachineLane& lane : detected_.lanes) {
        if (!lane.lane.isGpu() || !refined.isSimulated()) lane.rates = refined.ratesOf(lane.lane);
    }
    recalculate();
}

void Document::recalculate() {
    machine_ = detected_.with(project_.machine);
    layout_ = Layout(outline(), plan(), planSource());
    fit_ = Fit(layout_, machine_, project_.workload.plannedShape());
    prediction_ = Prediction(layout_, machine_, project_.workload.timedShape());
    emit planChanged();
}

QString Document::missingGpuProblem() const {
    try {
        layout_.requireLanes(machine_);
        return {};
    } catch (const InputError& error) {
        return QString::fromUtf8(error.what());
    }
}

void Document::edit(const QString& label, const Plan& newPlan, const MachineSettings& settings) {
    const bool samePlacement = Layout(outline(), newPlan).placesAlike(layout_);
    if (samePlacement && settings == project_.machine) return;
    history_.push(new Edit(*this, label, samePlacement ? plan() : newPlan, settings));
}

void Document::moveModules(const ModuleIds& modules, Lane lane) {
    edit(tr("Move %1 to %2").arg(describe(modules), toQt(lane.label())),
         movedToLane(plan(), layout_, modules, lane), project_.machine);
}

void Document::runModulesOn(const ModuleIds& modules, Lane device) {
    edit(tr("Run %1 on %2").arg(describe(modules), toQt(device.label())),
         runningOn(plan(), layout_, modules, device), project_.machine);
}

void Document::storeModulesAs(const ModuleIds& modules, Precision precision) {
    edit(tr("Store %1 as %2").arg(describe(modules), precisionText(precision, model_.dtype)),
         storedAs(plan(), layout_, modules, precision), project_.machine);
}

void Document::pinModules(const ModuleIds& modules, bool pinned) {
    edit((pinned ? tr("Pin %1") : tr("Unpin %1")).arg(describe(modules)),
         withPins(plan(), layout_, modules, pinned), project_.machine);
}

void Document::setBufferedReads(bool buffered) {
    MachineSettings settings = project_.machine;
    settings.bufferedReads = buffered;
    edit(buffered ? tr("Read through the page cache") : tr("Read past the page cache"), plan(), settings);
}

void Document::placeAutomatically(Strategy strategy, bool forAccelerate) {
    const PlanRequest request{project_.workload.plannedShape(), project_.workload.timedShape(), strategy,
                              forAccelerate, plan()};
    edit(tr("Auto-place"), makePlan(outline(), machine_, request), project_.machine);
}

void Document::importPlan(const Plan& imported) {
    edit(tr("Import device map"), imported, project_.machine);
}

void Document::describeMachine(const Json& description) {
    if (description == project_.machine.described) return;
    const MachineSettings settings = project_.machine.describing(description);
    edit(tr("Change the machine"), withoutMissingGpus(plan(), detected_.with(settings)), settings);
}

void Document::moveOffMissingGpus() {
    edit(tr("Move off missing GPUs"), withoutMissingGpus(plan(), machine_), project_.machine);
}

void Document::setBudget(Lane lane, std::optional<int64_t> bytes) {
    MachineSettings settings = project_.machine;
    settings.budgets.erase(lane);
    if (bytes) settings.budgets[lane] = *bytes;
    edit(tr("Set the budget of %1").arg(toQt(lane.label())), plan(), settings);
}

void Document::addSimulatedGpu(int64_t capacity) {
    MachineSettings settings = project_.machine;
    if (settings.simulatedGpus.size() == Lane::mostGpus) return;
    settings.simulatedGpus.push_back(capacity);
    edit(tr("Add simulated GPU"), plan(), settings);
}

void Document::removeLastSimulatedGpu() {
    MachineSettings settings = project_.machine;
    if (settings.simulatedGpus.empty()) return;
    settings.simulatedGpus.pop_back();
    settings.budgets.erase(Lane::gpu(static_cast<int>(settings.simulatedGpus.size())));
    edit(tr("Remove simulated GPU"), withoutMissingGpus(plan(), detected_.with(settings)), settings);
}

void Document::setWorkload(const Workload& workload) {
    if (workload == project_.workload) return;
    const bool changesFit = workload.context != project_.workload.context ||
                            workload.batch != project_.workload.batch ||
                            workload.maxNewTokens != project_.workload.maxNewTokens;
    project_.workload = workload;
    workloadEdited_ = true;
    if (changesFit) recalculate();
    emit savedStateChanged();
}

void Document::select(const ModuleIds& modules) {
    if (modules == selection_) return;
    selection_ = modules;
    emit selectionChanged();
}

QString Document::describe(const ModuleIds& modules) const {
    return modules.size() == 1 ? toQt(outline().shortName(modules.front()))
                               : tr("%1 modules").arg(modules.size());
}

void Document::beginRun() {
    const Machine running = runningMachine();
    nextMeasurement_ = std::make_unique<Measurement>(Measurement{
        plan(), layout_, RunProfile(outline().size()), running.isSimulated() && layout_.usesGpus(), running});
}

void Document::addSamples(const std::vector<ModuleSample>& samples) {
    if (nextMeasurement_) measurement_ = std::move(nextMeasurement_);
    if (!measurement_) return;
    for (const ModuleSample& sample : samples) measurement_->profile.add(sample);
    emit measurementChanged();
}

void Document::finishRun(const RunResult& result) {
    if (nextMeasurement_) measurement_ = std::move(nextMeasurement_);
    if (!measurement_) return;
    measurement_->result = result;
    learnFromMeasurement();
    if (const auto& predicted = measurement_->prediction)
        project_.active().result =
            storedReport(result, measurement_->profile, measurement_->layout, *predicted,
                         conditionsOf(measurement_->machine, model_.dtype));
    planOfResult_ = measurement_->plan;
    emit measurementChanged();
}

void Document::saveAs(const QString& file) {
    Project saved = project_;
    if (planOfResult_ != plan()) saved.active().result = nullptr;
    saved.save(pathFromUtf8(file.toStdString()));
    file_ = file;
    workloadEdited_ = false;
    history_.setClean();
    emit savedStateChanged();
}

}  // namespace layerlane::ui
