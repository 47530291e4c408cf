#pragma once

#include <map>

#include "ui/state/engine_client.h"

namespace layerlane::ui {

/// The engines in use, by host; the empty host is this computer. There are several only while another is
/// being tried, since a connection that fails must cost nothing.
class Engines : public QObject {
    Q_OBJECT

public:
    Engines(EngineCommand local, EngineClient::Receiver receiver, QObject* parent);

    /// Throws InputError for a host that the user has not chosen to connect to.
    EngineClient& on(const QString& host);
    void keepOnly(const QString& host);

signals:
    void lost(const QString& host, const QString& reason, bool hadGreeted);

private:
    EngineCommand commandFor(const QString& host) const;

    EngineCommand local_;
    EngineClient::Receiver receiver_;
    std::map<QString, EngineClient*> clients_;
};

}  // namespace layerlane::ui
