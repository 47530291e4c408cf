#include "ui/tree/module_panel.h"

#include <QVBoxLayout>

#include "ui/common/labels.h"

namespace layerlane::ui {

ModulePanel::ModulePanel(Document& document, QWidget* parent)
    : QWidget(parent), filter_(named(new QLineEdit, "filter")), tree_(new ModuleTree(document)) {
    filter_->setAccessibleName(tr("Filter the modules"));
    filter_->setPlaceholderText(tr("Filter by name or class, or like *.mlp"));
    filter_->setToolTip(tr("Enter selects all that match"));
    filter_->setClearButtonEnabled(true);
    QLabel* count = named(mutedLabel(), "matches");
    count->hide();

    auto* top = new QHBoxLayout;
    top->setSpacing(8);
    top->addWidget(filter_, 1);
    top->addWidget(count);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(4);
    layout->addLayout(top);
    layout->addWidget(tree_, 1);

    connect(filter_, &QLineEdit::textChanged, this, [this, count](const QString& query) {
        tree_->setFilter(query);
        count->setText(tr("%L1 found").arg(tree_->model()->rowCount()));
        count->setVisible(!query.trimmed().isEmpty());
    });
    connect(filter_, &QLineEdit::returnPressed, this, [this] {
        if (!filter_->text().trimmed().isEmpty()) tree_->selectAll();
        tree_->setFocus();
    });
}

void ModulePanel::focusFilter() {
    filter_->setFocus();
    filter_->selectAll();
}

}  // namespace layerlane::ui
