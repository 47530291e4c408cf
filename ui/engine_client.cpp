#include "ui/engine_client.h"

#include <QCoreApplication>
#include <QDir>

#include <utility>

#include "core/base/error.h"

namespace layerlane::ui {
namespace {

constexpr qsizetype keptErrorBytes = 600;
constexpr int exitGraceMilliseconds = 500;

}  // namespace

EngineCommand EngineCommand::standard() {
    return {QDir(QCoreApplication::applicationDirPath()).filePath("layerlane-cli"), {"serve"}};
}

EngineClient::EngineClient(EngineCommand command, QObject* parent)
    : QObject(parent), command_(std::move(command)), process_(new QProcess(this)) {
    connect(process_, &QProcess::readyReadStandardOutput, this, &EngineClient::readEvents);
    connect(process_, &QProcess::readyReadStandardError, this, &EngineClient::readErrors);
    connect(process_, &QProcess::finished, this, &EngineClient::reportExit);
    connect(process_, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
        if (error != QProcess::FailedToStart) return;
        emit lost(tr("The engine, %1, could not be started: %2. Build or install Layerlane again.")
                      .arg(command_.program, process_->errorString()));
    });
}

EngineClient::~EngineClient() {
    process_->disconnect(this);
    if (process_->state() == QProcess::NotRunning) return;
    // Asked first, so that it can delete a half-written download.
    send({0, protocol::Stop()});
    process_->closeWriteChannel();
    if (process_->waitForFinished(exitGraceMilliseconds)) return;
    process_->kill();
    process_->waitForFinished(exitGraceMilliseconds);
}

void EngineClient::send(const protocol::Request& request) {
    if (process_->state() == QProcess::NotRunning) {
        lastErrors_.clear();
        complaint_.clear();
        process_->start(command_.program, command_.arguments);
    }
    if (process_->state() != QProcess::NotRunning)
        process_->write(QByteArray::fromStdString(protocol::encode(request)));
}

void EngineClient::readEvents() {
    while (complaint_.isEmpty() && process_->canReadLine()) {
        std::optional<protocol::Event> event;
        try {
            event = protocol::decodeEvent(process_->readLine().toStdString());
        } catch (const Error& error) {
            // The lost message may have been the end of a request, which would then be awaited for ever.
            complaint_ = QString::fromUtf8(error.what());
            process_->kill();
        }
        if (event) emit received(*event);
    }
}

void EngineClient::readErrors() {
    lastErrors_ = (lastErrors_ + process_->readAllStandardError()).right(keptErrorBytes);
}

void EngineClient::reportExit(int code, QProcess::ExitStatus status) {
    QString reason = complaint_;
    if (reason.isEmpty()) {
        reason = status == QProcess::CrashExit
                     ? tr("The engine was killed or crashed; running out of RAM is the usual cause.")
                     : tr("The engine stopped with status %1.").arg(code);
    }
    reason += tr(" Your plan is kept, and the engine starts again when needed.");
    const QString said = QString::fromUtf8(lastErrors_).trimmed();
    emit lost(said.isEmpty() ? reason : tr("%1\nIts last words: %2").arg(reason, said));
}

}  // namespace layerlane::ui
