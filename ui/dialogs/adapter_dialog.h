#pragma once

#include <QWidget>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Asks which adapter the open model is to have, and opens it again with that one.
void askForAdapter(QWidget& parent, Workbench& workbench);

}  // namespace layerlane::ui
