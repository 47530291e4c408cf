#pragma once

#include <QObject>
#include <QProcess>

#include <functional>

#include "core/protocol/messages.h"

namespace layerlane::ui {

struct EngineCommand {
    QString program;
    QStringList arguments;

    /// `layerlane-cli serve`, from beside this program.
    static EngineCommand standard();
};

/// Talks to the engine process without ever waiting for it.
class EngineClient : public QObject {
    Q_OBJECT

public:
    /// It may take the event apart: an outline is too large to copy.
    using Receiver = std::function<void(protocol::Event&)>;

    EngineClient(EngineCommand command, Receiver receiver, QObject* parent = nullptr);
    ~EngineClient() override;

    /// Unless it is running.
    void start();
    void send(const protocol::Request& request);

signals:
    /// The engine has gone, and with it whatever it was doing.
    void lost(const QString& reason);

private:
    /// For a while, and then lets the window draw.
    void readEvents();
    void readErrors();
    void reportExit(int code, QProcess::ExitStatus status);

    EngineCommand command_;
    Receiver receiver_;
    QProcess* process_;
    QByteArray lastErrors_;
    /// Why we ended it, if we did.
    QString complaint_;
};

}  // namespace layerlane::ui
