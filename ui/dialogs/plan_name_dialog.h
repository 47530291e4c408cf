#pragma once

#include <QInputDialog>

#include "ui/common/text.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

inline void askForPlanName(QWidget& parent, Document& document, size_t index) {
    auto* dialog = new QInputDialog(&parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(QObject::tr("Rename the plan"));
    dialog->setLabelText(QObject::tr("A name for the plan"));
    dialog->setTextValue(toQt(document.revision().plans.at(index).name));
    QObject::connect(dialog, &QInputDialog::textValueSelected, &document,
                     [&document, index](const QString& name) { edits::renamePlan(document, index, name); });
    dialog->open();
}

}  // namespace layerlane::ui
