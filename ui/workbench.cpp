#include "ui/workbench.h"

#include <QFileInfo>

#include <utility>

#include "ui/text.h"

namespace layerlane::ui {

Workbench::Workbench(EngineCommand command, QObject* parent)
    : QObject(parent), engine_(new EngineClient(std::move(command), this)) {
    connect(engine_, &EngineClient::received, this, &Workbench::receive);
    connect(engine_, &EngineClient::lost, this, [this](const QString& reason) {
        becomeIdle();
        emit failed(reason);
    });
}

void Workbench::open(const QString& model) {
    const std::string text = model.toStdString();
    try {
        opening_ = {Project::fromArgument(text),
                    Project::isProjectName(text) ? QFileInfo(model).absoluteFilePath() : QString()};
    } catch (const std::exception& error) {
        emit failed(QString::fromUtf8(error.what()));
        return;
    }
    stop();
    request(protocol::Open{opening_.project.model, opening_.project.machine},
            tr("Opening %1").arg(toQt(opening_.project.model.name())));
}

void Workbench::run() {
    if (!document_ || isBusy()) return;
    document_->beginRun();
    emit runStarted();
    request(protocol::Run{document_->job()}, tr("Starting"));
}

void Workbench::verify() {
    if (document_ && !isBusy()) request(protocol::Verify{document_->job()}, tr("Starting"));
}

void Workbench::stop() {
    if (isBusy()) engine_->send({awaited_, protocol::Stop()});
}

void Workbench::request(decltype(protocol::Request::body) body, const QString& stage) {
    awaited_ = ++lastRequest_;
    awaitsDocument_ = std::holds_alternative<protocol::Open>(body);
    emit busyChanged();
    emit progressed(stage, 0, 0);
    engine_->send({awaited_, std::move(body)});
}

void Workbench::becomeIdle() {
    if (std::exchange(awaited_, 0) != 0) emit busyChanged();
}

void Workbench::receive(const protocol::Event& event) {
    if (!isBusy() || event.id != awaited_) return;
    if (event.endsRequest()) becomeIdle();
    std::visit([this](const auto& body) { handle(body); }, event.body);
}

void Workbench::handle(const protocol::Working& work) {
    emit progressed(toQt(work.stage), work.done, work.total);
}

void Workbench::handle(const protocol::Warning& warning) {
    emit warned(toQt(warning.message));
}

void Workbench::handle(const protocol::Samples& batch) {
    if (document_) document_->addSamples(batch.samples);
}

void Workbench::handle(const protocol::Text& text) {
    emit textArrived(toQt(text.text));
}

void Workbench::handle(const protocol::Opened& opened) {
    std::unique_ptr<Document> document;
    try {
        document = std::make_unique<Document>(opening_.project, opening_.file, opened.model, opened.machine);
    } catch (const std::exception& error) {
        emit failed(QString::fromUtf8(error.what()));
        return;
    }
    std::swap(document, document_);
    emit documentReplaced();
}

void Workbench::handle(const protocol::Finished& finished) {
    if (document_) document_->finishRun(finished.result);
    emit runFinished(finished.result);
}

void Workbench::handle(const protocol::Failed& failure) {
    emit failed(toQt(failure.message));
}

}  // namespace layerlane::ui
