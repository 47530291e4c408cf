#pragma once

#include <QScrollArea>

#include "ui/state/advisor.h"

namespace layerlane::ui {

/// What is wrong with the plan, each with a button that mends it.
class ProblemsPanel : public QScrollArea {
    Q_OBJECT

public:
    ProblemsPanel(Document& document, const Advisor& advisor, QWidget* parent = nullptr);

private:
    void refresh();
    QLayout* makeRow(const Problem& problem);
    QWidget* makeButton(const Problem::Fix& fix, const QString& problem);

    Document& document_;
    const Advisor& advisor_;
};

}  // namespace layerlane::ui
