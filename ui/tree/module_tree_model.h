#pragma once

#include <QAbstractItemModel>

#include <map>
#include <optional>

#include "core/plan/stored_summary.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// The module tree; or, with a filter, a flat list of the modules that match.
class ModuleTreeModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column : uint8_t {
        NameColumn,
        ClassColumn,
        ParametersColumn,
        SizeColumn,
        DTypeColumn,
        TimeColumn,
        LaneColumn,
        ColumnCount
    };
    /// The cell's share of the whole model, from 0 to 1.
    static constexpr int shareRole = Qt::UserRole;

    explicit ModuleTreeModel(const Document& document, QObject* parent = nullptr);

    /// Invalid for a module that is filtered out.
    QModelIndex indexOf(ModuleId id, int column = NameColumn) const;
    static ModuleId moduleAt(const QModelIndex& index) { return index.internalId(); }

    void setFilter(const QString& query);
    bool isFiltered() const { return isFiltered_; }
    /// The name column keeps the model's own order.
    void sort(int column, Qt::SortOrder order) override;
    void followPlan();
    void followRun();

    QModelIndex index(int row, int column, const QModelIndex& parent) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent) const override {
        return static_cast<int>(rowsUnder(parent).size());
    }
    int columnCount(const QModelIndex& /*parent*/) const override { return ColumnCount; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    Qt::ItemFlags flags(const QModelIndex& index) const override;

private:
    const ModuleIds& rowsUnder(const QModelIndex& parent) const;
    void arrange();
    void order(ModuleIds& siblings) const;
    StoredSummary storedOf(ModuleId id) const { return stored_.of(document_.layout(), id); }
    std::map<Lane, int64_t> bytesByLane(ModuleId id) const;
    std::optional<double> secondsOf(ModuleId id) const;
    QString textOf(ModuleId id, int column) const;
    QString toolTipOf(ModuleId id, int column) const;
    double shareOf(ModuleId id, int column) const;

    const Document& document_;
    bool isFiltered_ = false;
    int sortColumn_ = NameColumn;
    Qt::SortOrder sortOrder_ = Qt::AscendingOrder;
    ModuleIds top_{rootModule};
    /// By module. The first is empty while the outline's own order holds, and a row is -1 if it is not shown.
    std::vector<ModuleIds> sortedChildren_;
    std::vector<int> rows_;
    StoredSummaries stored_;
};

}  // namespace layerlane::ui
