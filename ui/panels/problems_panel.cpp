#include "ui/panels/problems_panel.h"

#include <QPushButton>
#include <QVBoxLayout>

#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

ProblemsPanel::ProblemsPanel(Document& document, const Advisor& advisor, QWidget* parent)
    : QScrollArea(parent), document_(document), advisor_(advisor) {
    setAccessibleName(tr("Problems"));
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setBackgroundRole(QPalette::Base);
    connect(&advisor, &Advisor::changed, this, &ProblemsPanel::refresh);
}

void ProblemsPanel::refresh() {
    auto* page = new QWidget;
    auto* rows = new QVBoxLayout(page);
    rows->setContentsMargins(6, 6, 6, 6);
    for (const Problem& problem : advisor_.advice().problems) rows->addLayout(makeRow(problem));
    if (rows->isEmpty()) rows->addWidget(mutedLabel(tr("Nothing is wrong with this plan.")));
    rows->addStretch();
    setWidget(page);
}

QLayout* ProblemsPanel::makeRow(const Problem& problem) {
    QLabel* text = named(plainLabel(toQt(problem.text)), "problem");
    text->setAlignment(Qt::AlignTop);
    // Wrapping comes second, since a new size policy would forget that the height depends on the width.
    text->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    text->setWordWrap(true);
    auto* row = new QHBoxLayout;
    row->addWidget(iconLabel(problemIcon(problem.preventsRunning())), 0, Qt::AlignTop);
    row->addWidget(text, 1);
    if (!problem.fix) return row;
    if (!problem.fix->promise.empty())
        text->setText(
            tr("%1 After “%2”: %3.").arg(text->text(), toQt(problem.fix->label), toQt(problem.fix->promise)));

    auto* buttons = new QVBoxLayout;
    buttons->setSpacing(3);
    buttons->addWidget(makeButton(*problem.fix, text->text()));
    for (const Problem::Fix& fix : problem.alternatives) buttons->addWidget(makeButton(fix, text->text()));
    buttons->setAlignment(Qt::AlignTop);
    row->addLayout(buttons);
    return row;
}

QWidget* ProblemsPanel::makeButton(const Problem::Fix& fix, const QString& problem) {
    auto* button = new QPushButton(withoutMnemonic(toQt(fix.label)));
    button->setAccessibleDescription(problem);
    button->setToolTip(toQt(fix.promise));
    connect(button, &QPushButton::clicked, this, [this, fix] {
        // A fix for an earlier plan would take back what has been done since.
        if (advisor_.isCurrent()) edits::applyFix(document_, fix);
    });
    return button;
}

}  // namespace layerlane::ui
