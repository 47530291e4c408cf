#pragma once

#include <QLabel>
#include <QPushButton>

#include "core/report/view/problems.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Appears when the last turn has filled the context, with the ways to go on. Each answers that turn again.
class ContextNotice : public QWidget {
    Q_OBJECT

public:
    ContextNotice(Workbench& workbench, Document& document);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    void refresh();
    void answerAgain();

    Workbench& workbench_;
    Document& document_;
    QLabel* text_;
    QPushButton* raise_;
    QPushButton* leaveOut_;
    std::optional<Problem::Fix> longer_;
};

}  // namespace layerlane::ui
