#pragma once

#include <QObject>
#include <QString>

#include <string>

#include "core/base/platform/file.h"
#include "core/base/units.h"

namespace layerlane::ui {

inline QString toQt(const std::string& text) {
    return QString::fromStdString(text);
}

inline std::filesystem::path toPath(const QString& file) {
    return pathFromUtf8(file.toStdString());
}

inline QString bytesText(int64_t bytes) {
    return toQt(formatBytes(bytes));
}

inline QString secondsText(double seconds) {
    return toQt(formatSeconds(seconds));
}

/// Tooltips have no plain mode, so the text is escaped and made markup.
inline QString plainToolTip(const QString& text) {
    return QStringLiteral("<p style='white-space:pre'>%1</p>").arg(text.toHtmlEscaped());
}

/// For a menu or a button, where an ampersand would make a shortcut.
inline QString withoutMnemonic(const QString& text) {
    return text.simplified().replace('&', "&&");
}

/// Gives it the name that tests find it by.
template <typename Object>
Object* named(Object* object, const char* name) {
    object->setObjectName(name);
    return object;
}

}  // namespace layerlane::ui
