#include "ui/conversation/composer.h"

#include <QAbstractTextDocumentLayout>
#include <QKeyEvent>

#include <algorithm>

#include "ui/common/dropped_files.h"

namespace layerlane::ui {
namespace {

bool sendsMessage(const QKeyEvent& key) {
    return (key.key() == Qt::Key_Return || key.key() == Qt::Key_Enter) &&
           !key.modifiers().testFlag(Qt::ShiftModifier);
}

}  // namespace

Composer::Composer() {
    setAccessibleName(tr("Message"));
    setTabChangesFocus(true);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    connect(document()->documentLayout(), &QAbstractTextDocumentLayout::documentSizeChanged, this,
            &Composer::fitText);
    fitText();
}

void Composer::fitText() {
    // A plain text's height is counted in lines.
    const int lines = std::clamp(static_cast<int>(document()->size().height()), 2, 8);
    setFixedHeight(lines * (fontMetrics().lineSpacing() + 1) +
                   2 * (static_cast<int>(document()->documentMargin()) + frameWidth()) + 2);
}

bool Composer::event(QEvent* event) {
    // Elsewhere in the window, Ctrl+Enter runs the sample.
    const auto* key = dynamic_cast<const QKeyEvent*>(event);
    if (key == nullptr || key->type() != QEvent::ShortcutOverride || !sendsMessage(*key))
        return QPlainTextEdit::event(event);
    event->accept();
    return true;
}

void Composer::keyPressEvent(QKeyEvent* event) {
    if (sendsMessage(*event)) {
        emit submitted();
    } else if (event->key() == Qt::Key_Escape) {
        emit escaped();
    } else {
        QPlainTextEdit::keyPressEvent(event);
    }
}

bool Composer::canInsertFromMimeData(const QMimeData* source) const {
    return !isPictureOrSound(*source) && QPlainTextEdit::canInsertFromMimeData(source);
}

}  // namespace layerlane::ui
