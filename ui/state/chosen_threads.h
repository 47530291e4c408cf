#pragma once

#include <QSettings>

// How many CPU threads the user has given each computer's engine. The empty host is this computer, and 0
// leaves it to the engine. It is kept apart from projects, since it says nothing about another computer.
namespace layerlane::ui {

inline int chosenThreads(const QString& host) {
    return QSettings().value("threads").toMap().value("on " + host).toInt();
}

inline void rememberThreads(const QString& host, int threads) {
    QVariantMap all = QSettings().value("threads").toMap();
    all["on " + host] = threads;
    QSettings().setValue("threads", all);
}

}  // namespace layerlane::ui
