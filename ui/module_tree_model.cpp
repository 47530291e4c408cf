#include "ui/module_tree_model.h"

#include <QGuiApplication>

#include <algorithm>

#include "core/base/module_path.h"
#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {

ModuleTreeModel::ModuleTreeModel(const Document& document, QObject* parent)
    : QAbstractItemModel(parent), document_(document) {}

QModelIndex ModuleTreeModel::indexOf(ModuleId id, int column) const {
    if (id == rootModule) return createIndex(0, column, id);
    const ModuleIds& siblings = document_.outline()[document_.outline()[id].parent].children;
    return createIndex(static_cast<int>(std::ranges::lower_bound(siblings, id) - siblings.begin()), column,
                       id);
}

QModelIndex ModuleTreeModel::index(int row, int column, const QModelIndex& parent) const {
    if (!hasIndex(row, column, parent)) return {};
    return createIndex(row, column,
                       parent.isValid()
                           ? document_.outline()[moduleAt(parent)].children[static_cast<size_t>(row)]
                           : rootModule);
}

QModelIndex ModuleTreeModel::parent(const QModelIndex& child) const {
    if (!child.isValid() || moduleAt(child) == rootModule) return {};
    return indexOf(document_.outline()[moduleAt(child)].parent);
}

int ModuleTreeModel::rowCount(const QModelIndex& parent) const {
    if (!parent.isValid()) return 1;
    return parent.column() == NameColumn
               ? static_cast<int>(document_.outline()[moduleAt(parent)].children.size())
               : 0;
}

QVariant ModuleTreeModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    switch (index.column()) {
    case NameColumn:
        return nameData(moduleAt(index), role);
    case SizeColumn:
        return sizeData(moduleAt(index), role);
    case TimeColumn:
        return timeData(moduleAt(index), role);
    default:
        return laneData(moduleAt(index), role);
    }
}

QVariant ModuleTreeModel::nameData(ModuleId id, int role) const {
    const OutlineModule& module = document_.outline()[id];
    if (role == Qt::DisplayRole)
        return toQt(id == rootModule ? module.className : std::string(lastSegment(module.path)));
    if (role == Qt::ToolTipRole) return plainToolTip(toQt(module.path + "\n" + module.className).trimmed());
    if (role == Qt::ForegroundRole && !module.holdsTensors) return mutedText(QGuiApplication::palette());
    return {};
}

QVariant ModuleTreeModel::sizeData(ModuleId id, int role) const {
    const OutlineModule& module = document_.outline()[id];
    if (!module.holdsTensors) return {};
    if (role == Qt::DisplayRole) return bytesText(module.bytes);
    if (role == Qt::ToolTipRole) return tr("%1 parameters").arg(toQt(formatCount(module.parameters)));
    if (role == shareRole) {
        return static_cast<double>(module.bytes) / static_cast<double>(document_.outline()[rootModule].bytes);
    }
    return {};
}

QVariant ModuleTreeModel::timeData(ModuleId id, int role) const {
    const Measurement* measurement = document_.measurement();
    if (measurement == nullptr || (role != Qt::DisplayRole && role != shareRole)) return {};
    const RunProfile& profile = measurement->profile;
    const RunProfile::Entry entry = profile.inclusive(document_.outline(), id);
    if (!entry.ran()) return {};
    const double seconds = entry.times(profile.latestPhase()).total();
    if (role == Qt::DisplayRole) return toQt(formatSeconds(seconds));
    const double whole =
        profile.inclusive(document_.outline(), rootModule).times(profile.latestPhase()).total();
    return whole > 0 ? std::min(seconds / whole, 1.0) : 0.0;
}

QVariant ModuleTreeModel::laneData(ModuleId id, int role) const {
    if (!document_.outline()[id].holdsTensors || (role != Qt::DisplayRole && role != Qt::DecorationRole))
        return {};
    const auto lane = document_.layout().laneOf(id);
    if (role == Qt::DisplayRole) return lane ? toQt(lane->label()) : tr("mixed");
    return lane ? laneIcon(*lane) : QVariant();
}

QVariant ModuleTreeModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal) return {};
    if (role == Qt::ToolTipRole && section == TimeColumn)
        return tr("For one generated token, in the latest run");
    if (role != Qt::DisplayRole) return {};
    return QStringList{tr("Module"), tr("Size"), tr("Time"), tr("Lane")}.value(section);
}

Qt::ItemFlags ModuleTreeModel::flags(const QModelIndex& index) const {
    Qt::ItemFlags flags = QAbstractItemModel::flags(index);
    return flags.setFlag(Qt::ItemIsDragEnabled,
                         index.isValid() && document_.outline()[moduleAt(index)].holdsTensors);
}

void ModuleTreeModel::refresh(Column column) {
    emit dataChanged(indexOf(rootModule, column), indexOf(rootModule, column));
    for (const OutlineModule& module : document_.outline().modules()) {
        if (module.children.empty()) continue;
        emit dataChanged(indexOf(module.children.front(), column), indexOf(module.children.back(), column));
    }
}

}  // namespace layerlane::ui
