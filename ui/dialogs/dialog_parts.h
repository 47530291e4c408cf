#pragma once

#include <QDialog>
#include <QLabel>

#include <exception>
#include <functional>

#include "ui/common/labels.h"
#include "ui/common/theme.h"

namespace layerlane::ui {

/// It deletes itself when it is closed.
inline QDialog* makeDialog(QWidget& parent, const QString& title) {
    auto* dialog = new QDialog(&parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(title);
    return dialog;
}

/// A dialog's line for what it has understood or done, or else for what is wrong.
class StatusLabel : public QLabel {
public:
    StatusLabel() {
        setObjectName("status");
        setTextFormat(Qt::PlainText);
        setWordWrap(true);
        setTextInteractionFlags(Qt::TextSelectableByMouse);
    }

    /// Shows what `action` gives or throws. False if it throws.
    bool attempt(const std::function<QString()>& action) {
        try {
            setText(action());
        } catch (const std::exception& error) {
            complain(QString::fromUtf8(error.what()));
            return false;
        }
        setPalette({});
        return true;
    }

    void complain(const QString& problem) {
        setText(problem);
        QPalette colors;
        colors.setColor(QPalette::WindowText, problemColor());
        setPalette(colors);
    }
};

}  // namespace layerlane::ui
