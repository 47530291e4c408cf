#include "ui/tree/module_tree_model.h"

#include <QGuiApplication>

#include <algorithm>
#include <tuple>

#include "core/base/control_characters.h"
#include "core/base/module_path.h"
#include "core/report/view/comparison.h"
#include "core/report/view/module_search.h"
#include "ui/common/icons.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {

ModuleTreeModel::ModuleTreeModel(const Document& document, QObject* parent)
    : QAbstractItemModel(parent), document_(document) {
    arrange();
}

std::map<Lane, int64_t> ModuleTreeModel::bytesByLane(ModuleId id) const {
    const Layout& layout = document_.layout();
    const Outline& outline = layout.outline();
    std::map<Lane, int64_t> bytes;
    for (ModuleId part = id; part < outline[id].end;
         part = layout.isUniform(part) ? outline[part].end : part + 1) {
        if (layout.isUniform(part)) bytes[layout[part].lane] += storedOf(part).bytes();
    }
    return bytes;
}

void ModuleTreeModel::order(ModuleIds& siblings) const {
    if (sortColumn_ == NameColumn) {
        if (!std::ranges::is_sorted(siblings)) std::ranges::sort(siblings);
        if (sortOrder_ == Qt::DescendingOrder) std::ranges::reverse(siblings);
        return;
    }
    using Key = std::tuple<double, std::string, Lane>;
    std::vector<std::pair<Key, ModuleId>> keyed;
    keyed.reserve(siblings.size());
    for (const ModuleId id : siblings) {
        const std::string text = sortColumn_ == ClassColumn   ? document_.outline()[id].className
                                 : sortColumn_ == DTypeColumn ? storedOf(id).briefTypes()
                                                              : std::string();
        keyed.push_back({{shareOf(id, sortColumn_), text,
                          sortColumn_ == LaneColumn ? document_.layout()[id].lane : Lane()},
                         id});
    }
    std::ranges::sort(keyed, [this](const auto& first, const auto& second) {
        if (first.first == second.first) return first.second < second.second;
        return (first.first < second.first) == (sortOrder_ == Qt::AscendingOrder);
    });
    std::ranges::transform(keyed, siblings.begin(), &std::pair<Key, ModuleId>::second);
}

void ModuleTreeModel::arrange() {
    const Outline& outline = document_.outline();
    rows_.assign(outline.size(), -1);
    const auto number = [this](const ModuleIds& siblings) {
        for (size_t row = 0; row < siblings.size(); ++row) rows_[siblings[row]] = static_cast<int>(row);
    };
    order(top_);
    number(top_);
    sortedChildren_.clear();
    if (isFiltered_) return;
    const bool isSorted = sortColumn_ != NameColumn || sortOrder_ != Qt::AscendingOrder;
    for (const OutlineModule& module : outline.modules()) {
        if (isSorted) order(sortedChildren_.emplace_back(module.children));
        number(isSorted ? sortedChildren_.back() : module.children);
    }
}

void ModuleTreeModel::setFilter(const QString& query) {
    beginResetModel();
    isFiltered_ = !query.trimmed().isEmpty();
    top_ = isFiltered_ ? findModules(document_.outline(), query.toStdString()) : ModuleIds{rootModule};
    arrange();
    endResetModel();
}

void ModuleTreeModel::sort(int column, Qt::SortOrder order) {
    emit layoutAboutToBeChanged();
    sortColumn_ = std::max<int>(column, NameColumn);
    sortOrder_ = order;
    arrange();
    const QModelIndexList before = persistentIndexList();
    QModelIndexList after;
    for (const QModelIndex& index : before) after << indexOf(moduleAt(index), index.column());
    changePersistentIndexList(before, after);
    emit layoutChanged();
}

void ModuleTreeModel::followPlan() {
    stored_ = {};
    if (sortColumn_ >= SizeColumn) sort(sortColumn_, sortOrder_);
    followRun();
}

void ModuleTreeModel::followRun() {
    // The top rows stand for all below them: a signal for each parent would take seconds on a large tree.
    if (!top_.empty()) emit dataChanged(indexOf(top_.front(), SizeColumn), indexOf(top_.back(), LaneColumn));
}

const ModuleIds& ModuleTreeModel::rowsUnder(const QModelIndex& parent) const {
    static const ModuleIds none;
    if (!parent.isValid()) return top_;
    if (isFiltered_ || parent.column() != NameColumn) return none;
    return sortedChildren_.empty() ? document_.outline()[moduleAt(parent)].children
                                   : sortedChildren_[moduleAt(parent)];
}

QModelIndex ModuleTreeModel::indexOf(ModuleId id, int column) const {
    return rows_[id] < 0 ? QModelIndex() : createIndex(rows_[id], column, id);
}

QModelIndex ModuleTreeModel::index(int row, int column, const QModelIndex& parent) const {
    const ModuleIds& siblings = rowsUnder(parent);
    const bool exists = row >= 0 && row < std::ssize(siblings) && column >= 0 && column < ColumnCount;
    return exists ? createIndex(row, column, siblings[static_cast<size_t>(row)]) : QModelIndex();
}

QModelIndex ModuleTreeModel::parent(const QModelIndex& child) const {
    if (isFiltered_ || !child.isValid() || moduleAt(child) == rootModule) return {};
    return indexOf(document_.outline()[moduleAt(child)].parent);
}

std::optional<double> ModuleTreeModel::secondsOf(ModuleId id) const {
    const Measurement* run = document_.measurement();
    if (run == nullptr) return std::nullopt;
    const RunProfile::Entry entry = run->profile.inclusive(document_.outline(), id);
    return entry.ran() ? std::optional(entry.times(run->profile.latestPhase()).total()) : std::nullopt;
}

double ModuleTreeModel::shareOf(ModuleId id, int column) const {
    const auto amount = [&](ModuleId of) {
        if (column == TimeColumn) return secondsOf(of).value_or(0);
        return static_cast<double>(column == SizeColumn         ? storedOf(of).bytes()
                                   : column == ParametersColumn ? document_.outline()[of].parameters
                                                                : 0);
    };
    const double whole = amount(rootModule);
    return whole > 0 ? std::min(amount(id) / whole, 1.0) : 0;
}

QString ModuleTreeModel::textOf(ModuleId id, int column) const {
    const OutlineModule& module = document_.outline()[id];
    if (column == NameColumn) {
        return toQt(printableLine(id == rootModule || isFiltered_ ? document_.outline().shortName(id)
                                                                  : std::string(lastSegment(module.path))));
    }
    if (column == ClassColumn) return toQt(printableLine(module.className));
    if (column == TimeColumn) {
        const auto seconds = secondsOf(id);
        return seconds ? secondsText(*seconds) : QString();
    }
    if (!module.holdsTensors) return {};
    if (column == ParametersColumn) return toQt(formatCount(module.parameters));
    if (column == SizeColumn) return bytesText(storedOf(id).bytes());
    if (column == DTypeColumn) return toQt(storedOf(id).briefTypes());
    if (module.isDormant) return tr("not loaded");
    const auto lane = document_.layout().laneInUse(id);
    return lane ? toQt(lane->label()) : tr("mixed");
}

QString ModuleTreeModel::toolTipOf(ModuleId id, int column) const {
    const OutlineModule& module = document_.outline()[id];
    QStringList lines{toQt(printableLine(module.path)),
                      tr("%1, %2 parameters")
                          .arg(toQt(printableLine(module.className)), toQt(formatCount(module.parameters)))};
    if (const double share = shareOf(id, column); share > 0)
        lines << tr("%1: %2% of the whole").arg(textOf(id, column), QString::number(100 * share, 'g', 3));
    if (column == DTypeColumn && module.holdsTensors) lines << toQt(join(storedOf(id).types(), ", "));
    if (module.isDormant) {
        lines << tr("Text does not need it, so its weights stay in the checkpoint");
    } else if (column == LaneColumn && module.holdsTensors && document_.layout().isUniform(id)) {
        lines << toQt(describePlacement(document_.layout()[id]));
    }
    for (const std::string& other : tiedTo(document_.outline().tiedGroups(), module))
        lines << tr("Tied to %1").arg(toQt(printableLine(other)));
    return plainToolTip(lines.join('\n').trimmed());
}

QVariant ModuleTreeModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const ModuleId id = moduleAt(index);
    const OutlineModule& module = document_.outline()[id];
    const int column = index.column();
    switch (role) {
    case Qt::DisplayRole:
        return textOf(id, column);
    case Qt::ToolTipRole:
        return toolTipOf(id, column);
    case shareRole:
        return shareOf(id, column);
    case Qt::ForegroundRole:
        if (!module.holdsTensors || module.isDormant || column == ClassColumn)
            return mutedText(QGuiApplication::palette());
        return {};
    case Qt::DecorationRole:
        if (column == NameColumn && std::ranges::any_of(module.tensors, &OutlineTensor::isTied))
            return tieIcon();
        if (column != LaneColumn || !module.holdsTensors || module.isDormant) return {};
        if (const auto lane = document_.layout().laneInUse(id)) return laneIcon(*lane);
        return lanesIcon(bytesByLane(id));
    default:
        return {};
    }
}

QVariant ModuleTreeModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal) return {};
    if (role == Qt::ToolTipRole && section == TimeColumn)
        return tr("For one generated token, or else one pass, in the latest run");
    if (role != Qt::DisplayRole) return {};
    return QStringList{tr("Module"), tr("Class"), tr("Params"), tr("Size"),
                       tr("Type"),   tr("Time"),  tr("Lane")}
        .value(section);
}

Qt::ItemFlags ModuleTreeModel::flags(const QModelIndex& index) const {
    if (!index.isValid()) return {};
    Qt::ItemFlags flags = Qt::ItemIsSelectable | Qt::ItemIsEnabled;
    const OutlineModule& module = document_.outline()[moduleAt(index)];
    return flags.setFlag(Qt::ItemIsDragEnabled, module.holdsTensors && !module.isDormant);
}

}  // namespace layerlane::ui
