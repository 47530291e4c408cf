#pragma once

#include <QSpinBox>

#include "ui/state/document.h"

namespace layerlane::ui {

/// A box that edits one of the workload's counts, and follows it.
QSpinBox* makeCountBox(Document& document, int64_t Workload::* field, int64_t least, int64_t most,
                       const QString& meaning);

QSpinBox* makeContextBox(Document& document);

/// Batch, warm-up, repeats, the chunk and sampling. Changes apply at once.
void showRunSettings(QWidget& parent, Document& document);

}  // namespace layerlane::ui
