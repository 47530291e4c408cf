#pragma once

#include <QLayout>
#include <QLineEdit>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// The field, beside a button that fills it with a folder of the computer that the workbench runs on.
QLayout* withFolderButton(QLineEdit* folder, Workbench& workbench, const QString& title);

}  // namespace layerlane::ui
