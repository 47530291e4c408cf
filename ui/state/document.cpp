#include "ui/state/document.h"

#include <QCryptographicHash>
#include <QFile>
#include <QFileInfo>

#include <algorithm>
#include <numeric>

#include "core/report/profile/refinement.h"
#include "core/report/protocol/ssh.h"
#include "ui/common/text.h"

namespace layerlane::ui {
namespace {

/// Empty if there is no such file.
QByteArray digestOfFile(const QString& path) {
    QFile file(path);
    QCryptographicHash hash(QCryptographicHash::Sha256);
    return !path.isEmpty() && file.open(QIODevice::ReadOnly) && hash.addData(&file) ? hash.result()
                                                                                    : QByteArray();
}

}  // namespace

/// Swaps a revision with the document's, which both does and undoes.
class Document::Edit final : public QUndoCommand {
public:
    Edit(Document& document, const QString& label, Revision revision)
        : QUndoCommand(label),
          document_(document),
          context_(std::exchange(revision.context, std::nullopt)),
          speedups_(std::exchange(revision.speedups, std::nullopt)),
          revision_(std::move(revision)) {}

    void undo() override { redo(); }
    void redo() override {
        std::swap(revision_, document_.revision_);
        if (context_) std::swap(*context_, document_.project_.workload.context);
        if (speedups_) std::swap(*speedups_, document_.project_.workload.speedups);
        document_.recalculate();
        if (context_ || speedups_) emit document_.workloadChanged();
        emit document_.revised();
    }

private:
    Document& document_;
    std::optional<int64_t> context_;
    std::optional<Speedups> speedups_;
    Revision revision_;
};

Document::Document(Project project, QString file, protocol::Opened opened)
    : project_(std::move(project)),
      file_(std::move(file)),
      fileDigest_(digestOfFile(file_)),
      model_(std::move(opened.model)),
      fusedOutline_(opened.fused ? std::make_shared<const FusedOutline>(std::move(*opened.fused)) : nullptr),
      shards_(std::move(opened.shards)),
      detected_(std::move(opened.machine)),
      revision_{.activeIndex = project_.activeIndex, .machine = project_.machine},
      converses_(opened.converses),
      ownSampling_(opened.ownSampling),
      conversation_(std::exchange(project_.conversation, {})) {
    const bool isNew =
        file_.isEmpty() && project_.active().plan.entries().empty() && workload() == Workload();
    if (converses_ && isNew) project_.workload.context = Conversation::usualContext;
    project_.workload.adaptTo(model_.task, model_.positionLimit);
    if (!workload().routing.suits(outline())) project_.workload.routing = {};
    if (!losses().isEmpty() && !losses().suit(outline(), matrices())) project_.losses = {};
    for (NamedPlan& named : project_.plans) {
        if (named.plan.entries().empty())
            named.plan = makePlan(outline(), detected_.with(revision_.machine), PlanRequest::of(workload()));
        revision_.plans.push_back(
            {newPlanId(), named.name, named.plan, named.fused && model_.whyItCannotFuse.empty()});
        runs_.restore(lastPlanId_, outline(), named, runningMachine());
    }
    adoptRates(refinedByStored(runningMachine(), outline(), project_.active(), model_.dtype));
    for (size_t index = 0; index < revision_.plans.size(); ++index) situationOf(index);
    connect(&history_, &QUndoStack::cleanChanged, this, &Document::savedStateChanged);
    connect(&conversation_, &ConversationLog::turnsChanged, this, &Document::markUnsaved);
    connect(&conversation_, &ConversationLog::settingsChanged, this, &Document::markUnsaved);
}

QString Document::title() const {
    return file_.isEmpty() ? toQt(reference().name()) : QFileInfo(file_).fileName();
}

QString Document::describePlan() const {
    return tr("%1, plan “%2”").arg(toQt(reference().name()), toQt(revision_.active().name));
}

QString Document::address() const {
    if (!file_.isEmpty()) return file_;
    const bool isRemote = !project_.host.empty() && reference().kind == ModelReference::Kind::Path;
    return toQt(isRemote ? protocol::RemoteAddress{project_.host, reference().location}.text()
                         : reference().location);
}

QString Document::shardOf(ModuleId id, size_t tensor) const {
    auto position = static_cast<int64_t>(tensor);
    for (ModuleId earlier = 0; earlier < id; ++earlier) position += std::ssize(outline()[earlier].tensors);
    const auto next = shards_.upper_bound(position);
    return next == shards_.begin() ? QString() : toQt(std::prev(next)->second);
}

void Document::learnOfComputers(const Machine& reached) {
    for (const auto& [host, link] : reached.links) detected_.add(host, reached.of(host), link);
    recalculate();
}

Machine Document::runningMachine() const {
    return detected_.with(revision_.machine.forRunningOn(detected_));
}

const Situation& Document::situationOf(size_t planIndex) const {
    if (const auto known = situations_.find(planIndex); known != situations_.end()) return known->second;
    const std::string source = file_.isEmpty() ? "The plan" : QFileInfo(file_).fileName().toStdString();
    const Revision::Entry& entry = revision_.plans.at(planIndex);
    return situations_
        .try_emplace(planIndex, outline(), entry.plan, detected_.with(revision_.machine),
                     sampleNeed_.met(workload()), entry.fused ? fusedOutline_ : nullptr, source)
        .first->second;
}

void Document::recalculate() {
    situations_.clear();
    emit planChanged();
}

void Document::commit(QString label, Revision revision) {
    // The label becomes a menu's text.
    if (revision != revision_) history_.push(new Edit(*this, label.replace('&', "&&"), std::move(revision)));
}

void Document::setWorkload(const Workload& edited) {
    if (edited == workload()) return;
    const bool changesFit = edited.context != workload().context || edited.batch != workload().batch ||
                            edited.maxNewTokens != workload().maxNewTokens ||
                            edited.chunkTokens != workload().chunkTokens;
    project_.workload = edited;
    if (changesFit) recalculate();
    emit workloadChanged();
    markUnsaved();
}

void Document::setSampleTokens(int64_t tokens) {
    const int64_t written = model_.task == Task::ContinueText && tokens > 0 ? workload().maxNewTokens : 0;
    const SampleNeed need{tokens + written, std::min(model_.positionLimit, RunShape::mostTokens)};
    if (std::exchange(sampleNeed_, need).tokens != need.tokens) recalculate();
}

const std::vector<MatrixGroup>& Document::matrices() const {
    if (!matrices_) matrices_ = matrixGroupsOf(outline());
    return *matrices_;
}

void Document::setLosses(Losses measured) {
    if (!measured.suit(outline(), matrices())) return;
    project_.losses = std::move(measured);
    emit lossesChanged();
    // They take minutes to get.
    markUnsaved();
}

std::optional<double> Document::lossOf(const Layout& placed) const {
    if (losses().isEmpty()) return std::nullopt;
    const std::vector<double> shares = losses().under(placed, matrices());
    return std::reduce(shares.begin(), shares.end());
}

void Document::select(ModuleIds modules) {
    std::ranges::sort(modules);
    modules.erase(std::ranges::unique(modules).begin(), modules.end());
    if (modules == selection_) return;
    selection_ = std::move(modules);
    emit selectionChanged();
}

QString Document::describe(const ModuleIds& modules) const {
    return modules.size() == 1 ? toQt(outline().shortName(modules.front()))
                               : tr("%1 modules").arg(modules.size());
}

const Measurement* Document::currentMeasurement() const {
    const Measurement* run = measurement();
    const bool isCurrent = run != nullptr && run->isOf(plan(), isFused()) &&
                           run->speedups.value_or(workload().speedups) == workload().speedups;
    return isCurrent ? run : nullptr;
}

void Document::adoptRates(const Machine& refined) {
    for (MachineLane& lane : detected_.lanes) {
        if (refined.find(lane.lane) == nullptr) continue;
        if (!lane.lane.isGpu() || !refined.isSimulated()) lane.rates = refined.ratesOf(lane.lane);
    }
}

void Document::finishRun(const RunResult& result, Words words) {
    const Measurement* run = runs_.finish(result, model_.dtype, words);
    if (run == nullptr) return;
    project_.workload.routing = result.routing;
    project_.workload.sizes = result.sizes;
    adoptRates(refinedBy(run->machine, run->layout, result, run->profile));
    recalculate();
    // Figures take long to get, but merely trying a model leaves nothing to lose.
    if (!file_.isEmpty()) markUnsaved();
}

void Document::keepUnfinishedRun() {
    if (runs_.keepUnfinished() && !file_.isEmpty()) markUnsaved();
}

bool Document::hasMeasurements() const {
    // Merely trying a model leaves nothing to lose.
    return !losses().isEmpty() ||
           (isUsers() && std::ranges::any_of(revision_.plans, [this](const Revision::Entry& entry) {
                return !runs_.storedResult(entry.id, entry.plan, entry.fused).is_null();
            }));
}

void Document::markUnsaved() {
    isUnsaved_ = true;
    emit savedStateChanged();
}

Project Document::snapshot() const {
    Project saved = project_;
    saved.machine = revision_.machine;
    saved.activeIndex = revision_.activeIndex;
    saved.conversation = conversation_.whole();
    saved.plans.clear();
    for (const auto& [id, name, placements, fused] : revision_.plans)
        saved.plans.push_back({name, placements, runs_.storedResult(id, placements, fused), fused});
    return saved;
}

void Document::saveAs(const QString& file) {
    snapshot().save(toPath(file));
    file_ = file;
    fileDigest_ = digestOfFile(file_);
    isUnsaved_ = false;
    history_.setClean();
    emit savedStateChanged();
}

bool Document::wasChangedElsewhere() const {
    const QByteArray digest = digestOfFile(file_);
    return !digest.isEmpty() && digest != fileDigest_;
}

void Document::continueFrom(const Document& earlier) {
    if (earlier.file_ == file_) fileDigest_ = earlier.fileDigest_;
}

}  // namespace layerlane::ui
