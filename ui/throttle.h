#pragma once

#include <QTimer>

#include "ui/document.h"

namespace layerlane::ui {

/// Calls `refresh` soon after new figures arrive, but not for each batch: a fast run sends hundreds a second.
template <typename Refresh>
void refreshOnMeasurement(const Document& document, QObject* view, Refresh refresh) {
    constexpr int intervalMilliseconds = 100;
    auto* timer = new QTimer(view);
    timer->setSingleShot(true);
    timer->setInterval(intervalMilliseconds);
    QObject::connect(timer, &QTimer::timeout, view, refresh);
    QObject::connect(&document, &Document::measurementChanged, timer, [timer] {
        if (!timer->isActive()) timer->start();
    });
}

}  // namespace layerlane::ui
