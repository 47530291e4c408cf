#pragma once

#include <QWidget>

#include "core/plan/exchange/export_plan.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// Takes a device map, pasted or from a file, and says what it means before it is applied.
void askForDeviceMap(QWidget& parent, Document& document);

/// Shows the plan as another tool takes it, to copy or to save.
void showExport(QWidget& parent, Document& document, PlanFormat first = PlanFormat::Accelerate);

}  // namespace layerlane::ui
