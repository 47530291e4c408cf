#pragma once

#include <QObject>
#include <QProcess>

#include <functional>

#include "core/report/protocol/messages.h"
#include "core/report/protocol/ssh.h"

namespace layerlane::ui {

struct EngineCommand {
    QString program;
    QStringList arguments;
    /// What `program` connects to, if it is ssh.
    std::optional<protocol::RemoteEngine> remote;

    /// `layerlane-cli serve`, from beside this program.
    static EngineCommand standard();
    /// Throws InputError.
    static EngineCommand through(const protocol::RemoteEngine& remote);
};

/// Set when ssh starts the window's program only to put a question to the user.
constexpr const char* sshPromptVariable = "LAYERLANE_ASKPASS";

/// Talks to the engine process without ever waiting for it.
class EngineClient : public QObject {
    Q_OBJECT

public:
    /// It may take the event apart: an outline is too large to copy.
    using Receiver = std::function<void(protocol::Event&)>;

    EngineClient(EngineCommand command, Receiver receiver, QObject* parent = nullptr);
    ~EngineClient() override;

    const EngineCommand& command() const { return command_; }
    /// Unless it is running.
    void start();
    void send(const protocol::Request& request);

signals:
    /// The engine has gone, and with it whatever it was doing.
    void lost(const QString& reason, bool hadGreeted);

private:
    void makeProcess();
    /// For a while, and then lets the window draw.
    void readEvents();
    /// False if there is no whole line to read.
    bool readEvent();
    /// Leaves an engine that has announced its end to die unmourned, so that the next request starts another.
    void retireProcess();
    /// Throws Error for an engine of another release.
    void checkGreeting(const protocol::Event& event);
    void readErrors();
    void reportFailureToStart();
    QString explainExit(int code, QProcess::ExitStatus status) const;
    void reportExit(int code, QProcess::ExitStatus status);

    EngineCommand command_;
    Receiver receiver_;
    QProcess* process_ = nullptr;
    QByteArray lastErrors_;
    bool hasGreeted_ = false;
    /// Why we ended it, if we did.
    QString complaint_;
};

}  // namespace layerlane::ui
