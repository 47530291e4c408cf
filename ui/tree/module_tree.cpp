#include "ui/tree/module_tree.h"

#include <QContextMenuEvent>
#include <QHeaderView>
#include <QPainter>
#include <QScopedValueRollback>
#include <QSettings>
#include <QStyledItemDelegate>

#include <algorithm>
#include <array>
#include <set>

#include "ui/common/theme.h"
#include "ui/common/throttle.h"
#include "ui/placing/module_drag.h"
#include "ui/placing/placement_menu.h"

namespace layerlane::ui {
namespace {

using Column = ModuleTreeModel::Column;

/// The most useful first, each with text as wide as its cells.
constexpr std::array<std::pair<Column, const char*>, 6> optionalColumns{
    {{Column::LaneColumn, "Mnot loaded"},
     {Column::SizeColumn, "0.00 MiB"},
     {Column::TimeColumn, "00.0 ms"},
     {Column::DTypeColumn, "Q4_K, Q6_K"},
     {Column::ClassColumn, "LlamaAttention"},
     {Column::ParametersColumn, "00.0 MM"}}};

QString settingOf(Column column) {
    return QStringLiteral("layout/column%1").arg(column);
}

/// A right-aligned figure over a bar for its share of the whole.
class ShareDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        QRectF bar = option.rect.adjusted(2, 2, -2, -2);
        bar.setWidth(bar.width() * index.data(ModuleTreeModel::shareRole).toDouble());
        painter->fillRect(bar, shade(option.palette, 0.13F));
        QStyleOptionViewItem aligned = option;
        aligned.displayAlignment = Qt::AlignRight | Qt::AlignVCenter;
        QStyledItemDelegate::paint(painter, aligned, index);
    }
};

/// Rows keep one height whether or not the first has an icon.
class RowDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
        return {0, std::max(option.fontMetrics.height(), option.decorationSize.height()) + 4};
    }

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        if (index.column() == Column::NameColumn) option->decorationPosition = QStyleOptionViewItem::Right;
    }
};

}  // namespace

ModuleTree::ModuleTree(Document& document, QWidget* parent)
    : QTreeView(parent), document_(document), model_(new ModuleTreeModel(document, this)) {
    setAccessibleName(tr("Modules"));
    QTreeView::setModel(model_);
    setUniformRowHeights(true);
    setIndentation(fontMetrics().height() * 7 / 8);
    setSelectionMode(ExtendedSelection);
    setDragDropMode(DragOnly);
    setItemDelegate(new RowDelegate(this));
    setUpColumns();
    revealLayers();

    connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, &ModuleTree::publishSelection);
    connect(&document, &Document::selectionChanged, this, &ModuleTree::followSelection);
    connect(&document, &Document::planChanged, model_, &ModuleTreeModel::followPlan);
    connect(model_, &ModuleTreeModel::dataChanged, viewport(), qOverload<>(&QWidget::update));
    auto* throttle = new Throttle(viewport(), [this] { model_->followRun(); });
    connect(&document.runs(), &RunLog::changed, throttle, &Throttle::soon);
}

void ModuleTree::setUpColumns() {
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(Column::NameColumn, QHeaderView::Stretch);
    for (const auto& [column, widest] : optionalColumns)
        setColumnWidth(column, fontMetrics().horizontalAdvance(widest) + 12);
    for (const Column column : {Column::ParametersColumn, Column::SizeColumn, Column::TimeColumn})
        setItemDelegateForColumn(column, new ShareDelegate(this));
    header()->setSortIndicator(Column::NameColumn, Qt::AscendingOrder);
    setSortingEnabled(true);
    header()->setContextMenuPolicy(Qt::CustomContextMenu);
    connect(header(), &QWidget::customContextMenuRequested, this, &ModuleTree::showColumnMenu);
}

void ModuleTree::chooseColumns() {
    const QSettings settings;
    int room = width() - fontMetrics().horizontalAdvance(QStringLiteral("MMMMinput_layernorm"));
    for (const auto& [column, widest] : optionalColumns) {
        const int needed = fontMetrics().horizontalAdvance(widest) + 12;
        const bool isShown = settings.value(settingOf(column), room >= needed).toBool();
        setColumnHidden(column, !isShown);
        if (isShown) room -= needed;
    }
}

void ModuleTree::showColumnMenu(const QPoint& position) {
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    for (int column = Column::ClassColumn; column < Column::ColumnCount; ++column) {
        QAction* action =
            menu->addAction(model_->headerData(column, Qt::Horizontal, Qt::DisplayRole).toString(), this,
                            [this, column](bool isShown) {
                                QSettings().setValue(settingOf(static_cast<Column>(column)), isShown);
                                chooseColumns();
                            });
        action->setCheckable(true);
        action->setChecked(!isColumnHidden(column));
    }
    menu->popup(header()->mapToGlobal(position));
}

void ModuleTree::revealLayers() {
    const Outline& outline = document_.outline();
    std::set<ModuleId> parents;
    for (ModuleId above : outline.layers()) {
        while (above != rootModule && parents.insert(outline[above].parent).second)
            above = outline[above].parent;
    }
    for (const ModuleId id : parents) expand(indexOf(id));
}

void ModuleTree::setFilter(const QString& query) {
    {
        const QScopedValueRollback notTheUsersDoing(isSynchronising_, true);
        model_->setFilter(query);
    }
    setRootIsDecorated(!model_->isFiltered());
    setTextElideMode(model_->isFiltered() ? Qt::ElideMiddle : Qt::ElideRight);
    if (!model_->isFiltered()) revealLayers();
    followSelection();
}

void ModuleTree::publishSelection() {
    if (isSynchronising_) return;
    ModuleIds modules;
    for (const QItemSelectionRange& range : selectionModel()->selection()) {
        const QModelIndex parent = range.parent();
        for (int row = range.top(); row <= range.bottom(); ++row)
            modules.push_back(ModuleTreeModel::moduleAt(model_->index(row, 0, parent)));
    }
    const QScopedValueRollback alreadyShown(isSynchronising_, true);
    document_.select(std::move(modules));
}

void ModuleTree::followSelection() {
    if (isSynchronising_) return;
    const QScopedValueRollback notTheUsersDoing(isSynchronising_, true);
    std::vector<std::pair<QModelIndex, QModelIndex>> runs;
    for (const ModuleId id : document_.selection()) {
        const QModelIndex row = indexOf(id);
        if (!row.isValid()) continue;
        if (runs.empty() || runs.back().second.siblingAtRow(runs.back().second.row() + 1) != row)
            runs.emplace_back(row, row);
        runs.back().second = row;
    }
    QItemSelection rows;
    for (const auto& [first, last] : runs)
        rows.append({first, last.siblingAtColumn(Column::ColumnCount - 1)});
    selectionModel()->select(rows, QItemSelectionModel::ClearAndSelect);
    if (runs.empty() || selectionModel()->isSelected(currentIndex())) return;
    selectionModel()->setCurrentIndex(runs.front().first, QItemSelectionModel::NoUpdate);
    scrollTo(runs.front().first);
}

void ModuleTree::startDrag(Qt::DropActions /*actions*/) {
    dragSelection(*this, document_);
}

void ModuleTree::contextMenuEvent(QContextMenuEvent* event) {
    const bool byKey = event->reason() == QContextMenuEvent::Keyboard;
    showMenu(*this, document_,
             byKey ? viewport()->mapToGlobal(visualRect(currentIndex()).center()) : event->globalPos());
}

void ModuleTree::resizeEvent(QResizeEvent* event) {
    chooseColumns();
    QTreeView::resizeEvent(event);
}

}  // namespace layerlane::ui
