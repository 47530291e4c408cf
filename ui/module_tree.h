#pragma once

#include <QTreeView>

#include "ui/document.h"
#include "ui/module_tree_model.h"

namespace layerlane::ui {

class ModuleTree : public QTreeView {
    Q_OBJECT

public:
    explicit ModuleTree(Document& document, QWidget* parent = nullptr);

    QModelIndex indexOf(ModuleId id) const { return model_->indexOf(id); }

protected:
    void startDrag(Qt::DropActions actions) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    ModuleIds selectedModules() const;
    void followSelection();

    Document& document_;
    ModuleTreeModel* model_;
};

}  // namespace layerlane::ui
