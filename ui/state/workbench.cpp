#include "ui/state/workbench.h"

#include <QFileInfo>

#include <utility>

#include "core/view/relinking.h"
#include "ui/common/text.h"

namespace layerlane::ui {
namespace {

constexpr int stopPatienceMilliseconds = 300;

Project withModel(Project project, const QString& model) {
    const std::string dtype = project.model.dtype;
    project.model = ModelReference::parse(model.toStdString());
    project.model.dtype = dtype;
    return project;
}

}  // namespace

Workbench::Workbench(EngineCommand command, QObject* parent)
    : QObject(parent),
      engine_(
          new EngineClient(std::move(command), [this](protocol::Event& event) { receive(event); }, this)) {
    connect(engine_, &EngineClient::lost, this, [this](const QString& reason) {
        becomeIdle();
        emit failed(reason);
    });
    connect(&recovery_, &Recovery::failed, this, &Workbench::warned);

    // It loads while the user chooses a model.
    QTimer::singleShot(0, engine_, &EngineClient::start);

    // An engine in the middle of a long read or product gets to it afterwards. Killing it would cost its
    // weights.
    stopDeadline_.setSingleShot(true);
    stopDeadline_.setInterval(stopPatienceMilliseconds);
    connect(&stopDeadline_, &QTimer::timeout, this, [this] {
        becomeIdle();
        emit stopped();
    });
}

void Workbench::open(const QString& model) {
    const std::string text = model.toStdString();
    beginOpening([&] {
        return Opening{Project::fromArgument(text),
                       Project::isProjectName(text) ? QFileInfo(model).absoluteFilePath() : QString()};
    });
}

void Workbench::recover(const Recovery::Leftover& leftover) {
    beginOpening(
        [&] { return Opening{Project::load(toPath(leftover.copy)), leftover.origin, true, leftover.copy}; });
}

void Workbench::relink(const QString& model) {
    if (document_)
        beginOpening(
            [&] { return Opening{withModel(document_->snapshot(), model), document_->file(), true}; });
}

void Workbench::retryWith(const QString& model) {
    beginOpening(
        [&] { return Opening{withModel(opening_.project, model), opening_.file, true, opening_.leftover}; });
}

void Workbench::beginOpening(const std::function<Opening()>& prepare) {
    try {
        opening_ = prepare();
    } catch (const std::exception& error) {
        emit failed(QString::fromUtf8(error.what()));
        return;
    }
    stop();
    request(Task::Opening, protocol::Open{opening_.project.model, opening_.project.machine},
            tr("Opening %1").arg(toQt(opening_.project.model.name())));
}

void Workbench::run() {
    if (!document_ || isBusy()) return;
    Measurement fresh(document_->outline(), document_->plan(), document_->runningMachine(),
                      document_->workload().timedShape());
    fresh.fused = runsFused_ = document_->isFused();
    document_->runs().begin(document_->revision().active().id, std::move(fresh));
    sent_ = {document_->revision().machine, document_->plan()};
    emit runStarted();
    request(Task::Running, protocol::Run{document_->job()}, tr("Starting"));
}

void Workbench::sendPlanToRun() {
    // Fusing cannot change in the middle of a run.
    if (!isBusy() || task_ != Task::Running || document_->isFused() != runsFused_) return;
    if (sent_.plan == document_->plan() && sent_.machine == document_->revision().machine) return;
    sent_ = {document_->revision().machine, document_->plan()};
    engine_->send({awaited_, sent_});
}

void Workbench::verify() {
    if (document_ && !isBusy()) request(Task::Other, protocol::Verify{document_->job()}, tr("Starting"));
}

void Workbench::inspect(const QString& tensor) {
    if (document_ && !isBusy())
        request(Task::Other, protocol::Inspect{document_->reference(), tensor.toStdString()},
                tr("Reading %1").arg(tensor));
}

void Workbench::saveModel(const SaveOptions& options) {
    if (document_ && !isBusy())
        request(Task::Other, protocol::Save{document_->reference(), options}, tr("Saving the model"));
}

void Workbench::stop() {
    if (!isBusy() || stopDeadline_.isActive()) return;
    engine_->send({awaited_, protocol::Stop()});
    stopDeadline_.start();
}

void Workbench::request(Task task, decltype(protocol::Request::body) body, const QString& stage) {
    stopDeadline_.stop();
    awaited_ = ++lastRequest_;
    task_ = task;
    emit busyChanged();
    emit progressed({stage.toStdString()});
    engine_->send({awaited_, std::move(body)});
}

void Workbench::becomeIdle() {
    stopDeadline_.stop();
    if (std::exchange(awaited_, 0) != 0) emit busyChanged();
}

void Workbench::receive(protocol::Event& event) {
    if (!isBusy() || event.id != awaited_) return;
    if (event.endsRequest()) becomeIdle();
    std::visit([this](auto& body) { handle(body); }, event.body);
}

void Workbench::handle(const protocol::Replanned& replanned) {
    const Revision::Entry& active = document_->revision().active();
    document_->runs().continueWith(
        active.plan == replanned.plan && active.fused == runsFused_ ? std::optional(active.id) : std::nullopt,
        replanned.plan, document_->runningMachine());
}

void Workbench::handle(protocol::Opened& opened) {
    std::unique_ptr<Document> document;
    const bool awaitsDownload = opened.awaitsDownload;
    Project project = opening_.project;
    const std::string changes = adaptPlans(project, opened.model.outline);
    try {
        document = std::make_unique<Document>(std::move(project), opening_.file, std::move(opened));
    } catch (const std::exception& error) {
        emit failed(QString::fromUtf8(error.what()));
        return;
    }
    if (opening_.isUnsaved || !changes.empty()) document->markUnsaved();
    connect(document.get(), &Document::revised, this, &Workbench::sendPlanToRun);
    std::swap(document, document_);
    recovery_.watch(*document_);
    if (recovery_.update() && !opening_.leftover.isEmpty()) Recovery::discard(opening_.leftover);
    emit documentReplaced();
    if (!changes.empty()) emit warned(toQt(changes));
    if (awaitsDownload) {
        emit warned(tr("Only its headers have been read, which is enough to plan with. Run first downloads "
                       "the weights, about %1.")
                        .arg(bytesText(document_->outline()[rootModule].bytes)));
    }
}

void Workbench::handle(const protocol::Finished& finished) {
    document_->finishRun(finished.result);
    emit runFinished(finished.result);
}

void Workbench::handle(const protocol::Failed& failure) {
    emit failed(toQt(failure.message));
    if (task_ == Task::Opening && (opening_.isUnsaved || !opening_.file.isEmpty())) emit modelWasMissed();
}

}  // namespace layerlane::ui
