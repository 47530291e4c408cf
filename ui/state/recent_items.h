#pragma once

#include <QSettings>
#include <QStringList>

// The projects and models that were opened lately, newest first, as Workbench::open() takes them.
namespace layerlane::ui {

inline QStringList recentItems() {
    return QSettings().value("recent").toStringList();
}

inline void rememberRecent(const QString& item) {
    constexpr qsizetype mostItems = 8;
    QStringList items = recentItems();
    items.removeAll(item);
    items.prepend(item);
    QSettings().setValue("recent", items.mid(0, mostItems));
}

}  // namespace layerlane::ui
