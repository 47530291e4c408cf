#pragma once

#include <QMimeData>
#include <QMimeDatabase>
#include <QUrl>

namespace layerlane::ui {

/// The first file that is being dragged; empty if there is none.
inline QString droppedFile(const QMimeData& data) {
    return data.urls().isEmpty() ? QString() : data.urls().constFirst().toLocalFile();
}

/// Whether that file is a picture, a sound or a video, by its extension.
inline bool isPictureOrSound(const QMimeData& data) {
    const QString type =
        QMimeDatabase().mimeTypeForFile(droppedFile(data), QMimeDatabase::MatchExtension).name();
    return type.startsWith("image/") || type.startsWith("audio/") || type.startsWith("video/");
}

}  // namespace layerlane::ui
