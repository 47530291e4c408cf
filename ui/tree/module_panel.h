#pragma once

#include <QLineEdit>
#include <QWidget>

#include "ui/tree/module_tree.h"

namespace layerlane::ui {

/// The module tree under its filter.
class ModulePanel : public QWidget {
    Q_OBJECT

public:
    explicit ModulePanel(Document& document, QWidget* parent = nullptr);

    void focusFilter();

private:
    QLineEdit* filter_;
    ModuleTree* tree_;
};

}  // namespace layerlane::ui
