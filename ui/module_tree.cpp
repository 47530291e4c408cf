#include "ui/module_tree.h"

#include <QContextMenuEvent>
#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>

#include <algorithm>

#include "ui/module_drag.h"
#include "ui/placement_menu.h"
#include "ui/theme.h"
#include "ui/throttle.h"

namespace layerlane::ui {
namespace {

/// A right-aligned figure over a bar for its share of the whole.
class ShareDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    // Rows keep one height whether or not the first has a lane's icon.
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
        return {0, std::max(option.fontMetrics.height(), option.decorationSize.height()) + 4};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        QRectF bar = option.rect.adjusted(2, 2, -2, -2);
        bar.setWidth(bar.width() * index.data(ModuleTreeModel::shareRole).toDouble());
        painter->fillRect(
            bar, blend(option.palette.color(QPalette::Base), option.palette.color(QPalette::Text), 0.13F));
        QStyleOptionViewItem aligned = option;
        aligned.displayAlignment = Qt::AlignRight | Qt::AlignVCenter;
        QStyledItemDelegate::paint(painter, aligned, index);
    }
};

}  // namespace

ModuleTree::ModuleTree(Document& document, QWidget* parent)
    : QTreeView(parent), document_(document), model_(new ModuleTreeModel(document, this)) {
    setAccessibleName(tr("Modules"));
    QTreeView::setModel(model_);
    setUniformRowHeights(true);
    setIndentation(14);
    setSelectionMode(ExtendedSelection);
    setDragDropMode(DragOnly);

    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(ModuleTreeModel::NameColumn, QHeaderView::Stretch);
    for (const int column :
         {ModuleTreeModel::SizeColumn, ModuleTreeModel::TimeColumn, ModuleTreeModel::LaneColumn}) {
        setColumnWidth(column, fontMetrics().horizontalAdvance(QStringLiteral("00.00 MiB")) + 10);
        if (column != ModuleTreeModel::LaneColumn) setItemDelegateForColumn(column, new ShareDelegate(this));
    }
    for (const ModuleId layer : document.outline().layers()) {
        for (QModelIndex above = indexOf(layer).parent(); above.isValid(); above = above.parent())
            expand(above);
    }

    connect(selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this] { document_.select(selectedModules()); });
    connect(&document, &Document::selectionChanged, this, &ModuleTree::followSelection);
    connect(&document, &Document::planChanged, this,
            [this] { model_->refresh(ModuleTreeModel::LaneColumn); });
    refreshOnMeasurement(document, this, [this] { model_->refresh(ModuleTreeModel::TimeColumn); });
}

ModuleIds ModuleTree::selectedModules() const {
    ModuleIds modules;
    for (const QModelIndex& row : selectionModel()->selectedRows())
        modules.push_back(ModuleTreeModel::moduleAt(row));
    std::ranges::sort(modules);
    return modules;
}

void ModuleTree::followSelection() {
    if (selectedModules() == document_.selection()) return;
    QItemSelection rows;
    for (const ModuleId id : document_.selection()) rows.select(indexOf(id), indexOf(id));
    if (!rows.isEmpty())
        selectionModel()->setCurrentIndex(rows.first().topLeft(), QItemSelectionModel::NoUpdate);
    selectionModel()->select(rows, QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
}

void ModuleTree::startDrag(Qt::DropActions /*actions*/) {
    dragSelection(*this, document_);
}

void ModuleTree::contextMenuEvent(QContextMenuEvent* event) {
    showPlacementMenu(*this, document_, event->globalPos());
}

}  // namespace layerlane::ui
