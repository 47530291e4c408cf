#include "ui/state/engine_client.h"

#include <QCoreApplication>
#include <QDeadlineTimer>
#include <QDir>
#include <QStandardPaths>
#include <QTimer>

#include <utility>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"

namespace layerlane::ui {
namespace {

constexpr qsizetype keptErrorBytes = 600;
constexpr int readingTurnMilliseconds = 8;
constexpr int exitGraceMilliseconds = 500;

QString planIsKept() {
    return EngineClient::tr(" Your plan is kept, and the engine starts again when needed.");
}

QString besideThisProgram(const QString& name) {
    return QDir(QCoreApplication::applicationDirPath()).filePath(name);
}

/// There is no terminal for ssh to ask in, so its questions go to the user's program for that, or else to
/// ours.
QProcessEnvironment environmentForSsh() {
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    if (environment.value("SSH_ASKPASS").isEmpty()) {
        environment.insert("SSH_ASKPASS",
                           QStandardPaths::findExecutable("layerlane", {besideThisProgram({})}));
        environment.insert(sshPromptVariable, "1");
    }
    if (!environment.contains("SSH_ASKPASS_REQUIRE")) environment.insert("SSH_ASKPASS_REQUIRE", "force");
    return environment;
}

}  // namespace

EngineCommand EngineCommand::standard() {
    return {besideThisProgram("layerlane-cli"), {"serve"}};
}

EngineCommand EngineCommand::through(const protocol::RemoteEngine& remote) {
    EngineCommand command{"ssh", {}, remote};
    for (const std::string& word : remote.sshArguments()) command.arguments << QString::fromStdString(word);
    return command;
}

EngineClient::EngineClient(EngineCommand command, Receiver receiver, QObject* parent)
    : QObject(parent), command_(std::move(command)), receiver_(std::move(receiver)) {
    makeProcess();
}

void EngineClient::makeProcess() {
    process_ = new QProcess(this);
    connect(process_, &QProcess::readyReadStandardOutput, this, &EngineClient::readEvents);
    connect(process_, &QProcess::readyReadStandardError, this, &EngineClient::readErrors);
    connect(process_, &QProcess::started, this, [this] { tieToThisProcess(process_->processId()); });
    connect(process_, &QProcess::finished, this, &EngineClient::reportExit);
    connect(process_, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
        if (error == QProcess::FailedToStart) reportFailureToStart();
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
    hasGreeted_ = false;
    seekNoProgramsInCurrentFolder();
    // An engine here runs ssh too, for the computers that are added to it.
    process_->setProcessEnvironment(environmentForSsh());
    process_->start(command_.program, command_.arguments);
}

void EngineClient::send(const protocol::Request& request) {
    start();
    if (process_->state() != QProcess::NotRunning)
        process_->write(QByteArray::fromStdString(protocol::encode(request)));
}

void EngineClient::readEvents() {
    const QDeadlineTimer turn(readingTurnMilliseconds);
    while (readEvent()) {
        if (!turn.hasExpired()) continue;
        QTimer::singleShot(0, this, &EngineClient::readEvents);
        return;
    }
}

bool EngineClient::readEvent() {
    if (!complaint_.isEmpty() || !process_->canReadLine()) return false;
    std::optional<protocol::Event> event;
    try {
        event = protocol::decodeEvent(process_->readLine().toStdString());
        if (event) checkGreeting(*event);
    } catch (const Error& error) {
        // The lost message may have been the end of a request, which would then be awaited for ever.
        complaint_ = QString::fromUtf8(error.what());
        process_->kill();
        return false;
    }
    if (!event) return true;
    if (auto* failure = std::get_if<protocol::Failed>(&event->body);
        failure != nullptr && failure->endsEngine) {
        failure->message += planIsKept().toStdString();
        retireProcess();
    }
    receiver_(*event);
    return true;
}

void EngineClient::retireProcess() {
    process_->disconnect(this);
    connect(process_, &QProcess::finished, process_, &QObject::deleteLater);
    if (process_->state() == QProcess::NotRunning) process_->deleteLater();
    makeProcess();
}

void EngineClient::checkGreeting(const protocol::Event& event) {
    const auto* hello = std::get_if<protocol::Hello>(&event.body);
    if (hello == nullptr) return;
    if (hello->release != LAYERLANE_VERSION) {
        throw Error(concat("The engine", command_.remote ? " on " + command_.remote->host : "",
                           " is from Layerlane ", hello->release,
                           ", and this window from " LAYERLANE_VERSION
                           ". Install the same release for both."));
    }
    hasGreeted_ = true;
}

void EngineClient::readErrors() {
    lastErrors_ = (lastErrors_ + process_->readAllStandardError()).right(keptErrorBytes);
}

void EngineClient::reportFailureToStart() {
    const QString text =
        command_.remote ? tr("%1 could not be started: %2. Install OpenSSH's client.")
                        : tr("The engine, %1, could not be started: %2. Build or install Layerlane again.");
    emit lost(text.arg(command_.program, process_->errorString()), false);
}

QString EngineClient::explainExit(int code, QProcess::ExitStatus status) const {
    if (!complaint_.isEmpty()) return complaint_;
    const bool hasCrashed = status == QProcess::CrashExit;
    if (command_.remote) {
        const std::string meaning =
            command_.remote->explainExit(hasCrashed ? protocol::RemoteEngine::sshFailed : code, hasGreeted_);
        if (!meaning.empty()) return QString::fromStdString(meaning);
    }
    if (!hasCrashed) return tr("The engine stopped with status %1.").arg(code);
    return code == outOfMemoryExitCode() ? tr("The engine was killed, as happens when the system runs out of "
                                              "RAM: lower the CPU's budget.")
                                         : tr("The engine crashed, with code %1.").arg(code);
}

void EngineClient::reportExit(int code, QProcess::ExitStatus status) {
    // Its last events may still be unread, and may have announced this.
    const QProcess* ended = process_;
    while (process_ == ended && readEvent()) {
    }
    if (process_ != ended) return;
    QString reason = explainExit(code, status);
    if (hasGreeted_) reason += planIsKept();
    const QString said = QString::fromUtf8(lastErrors_).trimmed();
    emit lost(said.isEmpty() ? reason : tr("%1\nIts last words: %2").arg(reason, said), hasGreeted_);
}

}  // namespace layerlane::ui
