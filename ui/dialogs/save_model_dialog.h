#pragma once

#include <QWidget>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Asks where and how to write the open model as a folder that transformers loads, and has the engine do it.
void askToSaveModel(QWidget& parent, Workbench& workbench);

}  // namespace layerlane::ui
