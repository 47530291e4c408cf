#pragma once

#include <QAbstractItemModel>

#include "ui/document.h"

namespace layerlane::ui {

class ModuleTreeModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column : uint8_t { NameColumn, SizeColumn, TimeColumn, LaneColumn, ColumnCount };
    /// The cell's share of the whole model, from 0 to 1.
    static constexpr int shareRole = Qt::UserRole;

    explicit ModuleTreeModel(const Document& document, QObject* parent = nullptr);

    QModelIndex indexOf(ModuleId id, int column = NameColumn) const;
    static ModuleId moduleAt(const QModelIndex& index) { return index.internalId(); }

    QModelIndex index(int row, int column, const QModelIndex& parent) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent) const override;
    int columnCount(const QModelIndex& /*parent*/) const override { return ColumnCount; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    Qt::ItemFlags flags(const QModelIndex& index) const override;

    /// Tells the views that a whole column has changed.
    void refresh(Column column);

private:
    QVariant nameData(ModuleId id, int role) const;
    QVariant sizeData(ModuleId id, int role) const;
    QVariant timeData(ModuleId id, int role) const;
    QVariant laneData(ModuleId id, int role) const;

    const Document& document_;
};

}  // namespace layerlane::ui
