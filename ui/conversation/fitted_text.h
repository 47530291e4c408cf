#pragma once

#include <QAbstractTextDocumentLayout>
#include <QTextBrowser>

#include <algorithm>
#include <cmath>

namespace layerlane::ui {

/// Read-only text that is as tall as it needs to be, and neither loads nor opens anything by itself.
class FittedText : public QTextBrowser {
public:
    /// It scrolls once it is taller than `tallest`.
    explicit FittedText(int tallest = QWIDGETSIZE_MAX) {
        setFrameShape(NoFrame);
        setOpenLinks(false);
        setWordWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
        setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
        setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        setFixedHeight(fontMetrics().height());
        viewport()->setAutoFillBackground(false);
        connect(document()->documentLayout(), &QAbstractTextDocumentLayout::documentSizeChanged, this,
                [this, tallest](const QSizeF& size) {
                    setFixedHeight(std::min(static_cast<int>(std::ceil(size.height())), tallest));
                    if (tallest < QWIDGETSIZE_MAX && size.height() > tallest)
                        setVerticalScrollBarPolicy(Qt::ScrollBarAsNeeded);
                });
    }

    QVariant loadResource(int /*type*/, const QUrl& /*name*/) override { return {}; }
};

}  // namespace layerlane::ui
