#pragma once

#include <QTreeView>

#include "ui/state/document.h"
#include "ui/tree/module_tree_model.h"

namespace layerlane::ui {

class ModuleTree : public QTreeView {
    Q_OBJECT

public:
    explicit ModuleTree(Document& document, QWidget* parent = nullptr);

    QModelIndex indexOf(ModuleId id) const { return model_->indexOf(id); }
    void setFilter(const QString& query);

protected:
    void startDrag(Qt::DropActions actions) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    void setUpColumns();
    /// Those that the user chose, or else as many as there is room for.
    void chooseColumns();
    void showColumnMenu(const QPoint& position);
    void revealLayers();
    void publishSelection();
    void followSelection();

    Document& document_;
    ModuleTreeModel* model_;
    bool isSynchronising_ = false;
};

}  // namespace layerlane::ui
