#include "ui/workspace.h"

#include "ui/inspector.h"
#include "ui/lane_board.h"
#include "ui/module_tree.h"
#include "ui/plot_row.h"
#include "ui/run_panel.h"

namespace layerlane::ui {
namespace {

struct Pane {
    QWidget* widget;
    int percent;
};

QSplitter* divide(QSplitter* splitter, std::initializer_list<Pane> panes) {
    splitter->setChildrenCollapsible(false);
    splitter->setHandleWidth(8);
    QList<int> sizes;
    for (const Pane& pane : panes) {
        splitter->addWidget(pane.widget);
        // Sizes are scaled to the room there is, if they are above every minimum.
        sizes << pane.percent * 100;
    }
    splitter->setSizes(sizes);
    return splitter;
}

}  // namespace

Workspace::Workspace(const Workbench& workbench, Document& document, QWidget* parent) : QSplitter(parent) {
    setContentsMargins(8, 6, 8, 2);
    QSplitter* left =
        divide(new QSplitter(Qt::Vertical), {{new ModuleTree(document), 70}, {new Inspector(document), 30}});
    QSplitter* right = divide(new QSplitter(Qt::Vertical), {{new LaneBoard(document), 40},
                                                            {new PlotRow(document), 45},
                                                            {new RunPanel(workbench, document), 15}});
    divide(this, {{left, 30}, {right, 70}});
}

}  // namespace layerlane::ui
