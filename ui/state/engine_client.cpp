#include "ui/state/engine_client.h"

#include <QCoreApplication>
#include <QDeadlineTimer>
#include <QDir>
#include <QTimer>

#include <utility>

#include "core/base/error.h"

namespace layerlane::ui {
namespace {

constexpr qsizetype keptErrorBytes = 600;
constexpr int readingTurnMilliseconds = 8;
/// Where there are signals, a crashed process's exit code is the signal's number.
constexpr int killSignal = 9;
constexpr int exitGraceMilliseconds = 500;

}  // namespace

EngineCommand EngineCommand::standard() {
    return {QDir(QCoreApplication::applicationDirPath()).filePath("layerlane-cli"), {"serve"}};
}

EngineClient::EngineClient(EngineCommand command, Receiver receiver, QObject* parent)
    : QObject(parent),
      command_(std::move(command)),
      receiver_(std::move(receiver)),
      process_(new QProcess(this)) {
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

void EngineClient::start() {
    if (process_->state() != QProcess::NotRunning) return;
    lastErrors_.clear();
    complaint_.clear();
    process_->start(command_.program, command_.arguments);
}

void EngineClient::send(const protocol::Request& request) {
    start();
    if (process_->state() != QProcess::NotRunning)
        process_->write(QByteArray::fromStdString(protocol::encode(request)));
}

void EngineClient::readEvents() {
    const QDeadlineTimer turn(readingTurnMilliseconds);
    while (complaint_.isEmpty() && process_->canReadLine()) {
        if (turn.hasExpired()) {
            QTimer::singleShot(0, this, &EngineClient::readEvents);
            return;
        }
        std::optional<protocol::Event> event;
        try {
            event = protocol::decodeEvent(process_->readLine().toStdString());
        } catch (const Error& error) {
            // The lost message may have been the end of a request, which would then be awaited for ever.
            complaint_ = QString::fromUtf8(error.what());
            process_->kill();
        }
        if (event) receiver_(*event);
    }
}

void EngineClient::readErrors() {
    lastErrors_ = (lastErrors_ + process_->readAllStandardError()).right(keptErrorBytes);
}

void EngineClient::reportExit(int code, QProcess::ExitStatus status) {
    QString reason = complaint_;
    if (reason.isEmpty()) {
        reason = status == QProcess::NormalExit ? tr("The engine stopped with status %1.").arg(code)
                 : code == killSignal ? tr("The engine was killed, as happens when the system runs out of "
                                           "RAM: lower the CPU's budget.")
                                      : tr("The engine crashed, with code %1.").arg(code);
    }
    reason += tr(" Your plan is kept, and the engine starts again when needed.");
    const QString said = QString::fromUtf8(lastErrors_).trimmed();
    emit lost(said.isEmpty() ? reason : tr("%1\nIts last words: %2").arg(reason, said));
}

}  // namespace layerlane::ui
