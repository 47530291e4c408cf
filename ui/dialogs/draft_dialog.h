#pragma once

#include <QWidget>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Asks for a smaller model to guess the open one's tokens.
void askForDraft(QWidget& parent, Workbench& workbench);

}  // namespace layerlane::ui
