#pragma once

#include <QSplitter>

#include "ui/workbench.h"

namespace layerlane::ui {

/// All the views of one document. It must not outlive the document.
class Workspace : public QSplitter {
    Q_OBJECT

public:
    Workspace(const Workbench& workbench, Document& document, QWidget* parent = nullptr);
};

}  // namespace layerlane::ui
