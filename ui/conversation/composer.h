#pragma once

#include <QPlainTextEdit>

namespace layerlane::ui {

/// Where a message is typed. It grows with its text. Enter sends, and Shift+Enter starts a new line.
class Composer : public QPlainTextEdit {
    Q_OBJECT

public:
    Composer();

signals:
    void submitted();
    void escaped();

protected:
    /// A dropped picture or sound is left to the window.
    bool canInsertFromMimeData(const QMimeData* source) const override;
    bool event(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void fitText();
};

}  // namespace layerlane::ui
