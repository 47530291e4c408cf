#pragma once

#include <QWidget>

#include "ui/state/document.h"

namespace layerlane::ui {

/// How a conversation's tokens are chosen, and how many an answer may have. Changes apply from the next turn.
void showSamplingDialog(QWidget& parent, Document& document);

}  // namespace layerlane::ui
