#pragma once

#include <QSettings>
#include <QStringList>

#include <optional>
#include <vector>

#include "core/plan/machine/added_host.h"
#include "core/report/protocol/ssh.h"

// The computers that the user has chosen to connect to, newest first. They are kept apart from projects, so
// that a project from someone else can neither start a connection nor name a program to run.
namespace layerlane::ui {

inline std::vector<protocol::RemoteEngine> knownHosts() {
    const QStringList pairs = QSettings().value("hosts").toStringList();
    std::vector<protocol::RemoteEngine> hosts;
    for (qsizetype index = 0; index + 1 < pairs.size(); index += 2)
        hosts.push_back({pairs[index].toStdString(), pairs[index + 1].toStdString()});
    return hosts;
}

inline std::optional<protocol::RemoteEngine> findKnownHost(const QString& host) {
    for (protocol::RemoteEngine& known : knownHosts()) {
        if (known.host == host.toStdString()) return std::move(known);
    }
    return std::nullopt;
}

inline void rememberHost(const protocol::RemoteEngine& newest) {
    QStringList pairs{QString::fromStdString(newest.host), QString::fromStdString(newest.program)};
    for (const protocol::RemoteEngine& known : knownHosts()) {
        if (known.host != newest.host)
            pairs << QString::fromStdString(known.host) << QString::fromStdString(known.program);
    }
    QSettings().setValue("hosts", pairs);
}

/// How to reach a computer as an added one; nothing unless the user has entered it.
inline std::optional<AddedHost::Access> accessTo(Host host) {
    const QString name = QString::fromStdString(host.name());
    const std::optional<protocol::RemoteEngine> known = findKnownHost(name);
    if (!known) return std::nullopt;
    return AddedHost::Access{known->program, QSettings().value("directHosts").toStringList().contains(name)};
}

inline void rememberAccess(Host host, const AddedHost::Access& access) {
    rememberHost({host.name(), access.program});
    QStringList direct = QSettings().value("directHosts").toStringList();
    direct.removeAll(QString::fromStdString(host.name()));
    if (access.isDirect) direct << QString::fromStdString(host.name());
    QSettings().setValue("directHosts", direct);
}

}  // namespace layerlane::ui
