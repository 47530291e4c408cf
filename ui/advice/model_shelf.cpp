#include "ui/advice/model_shelf.h"

#include <QHeaderView>

#include "core/checkpoint/weight_names.h"
#include "core/plan/project/conversation.h"
#include "ui/advice/advice_grid.h"
#include "ui/common/icons.h"
#include "ui/common/text.h"

namespace layerlane::ui {
namespace {

enum ShelfColumn : uint8_t { ShelfModel, ShelfSize, ShelfMemory, ShelfSpeed, ShelfFirstToken };

/// Reading one could fetch its base from the Hub, which nobody has asked for.
bool isAdapter(const CachedModel& model) {
    return isAdapterName(utf8(model.path.filename())) || isFile(model.path / model_file::adapterConfig);
}

}  // namespace

ModelShelf::ModelShelf(std::vector<CachedModel> models, Surveyor& surveyor)
    : models_(std::move(models)), surveyor_(surveyor) {
    setHeaderLabels({tr("Model"), tr("Size"), tr("Runs"), tr("Speed"), tr("First token")});
    headerItem()->setToolTip(ShelfFirstToken,
                             tr("Predicted, after a prompt of 4k tokens or the model's longest"));
    setRootIsDecorated(false);
    setUniformRowHeights(true);
    setTextElideMode(Qt::ElideMiddle);
    setCursor(Qt::PointingHandCursor);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(ShelfModel, QHeaderView::Stretch);
    for (const auto& [column, lines] : {std::pair(ShelfSize, 5), std::pair(ShelfMemory, 8),
                                        std::pair(ShelfSpeed, 8), std::pair(ShelfFirstToken, 6)})
        setColumnWidth(column, fontMetrics().height() * lines);
    for (const CachedModel& model : models_) {
        const bool isFile = model.address == utf8(model.path);
        auto* row = new QTreeWidgetItem(
            this, {toQt(isFile ? utf8(model.path.filename()) : model.address), bytesText(model.bytes),
                   model.hasWeights ? QString() : tr("no weights yet")});
        row->setToolTip(ShelfModel, plainToolTip(toQt(model.address)));
        row->setSizeHint(ShelfModel, {0, fontMetrics().height() + 6});
    }
    const auto choose = [this](QTreeWidgetItem* row) {
        emit chosen(toQt(models_.at(indexOfTopLevelItem(row)).address));
    };
    connect(this, &QTreeWidget::itemClicked, this, choose);
    connect(this, &QTreeWidget::itemActivated, this, choose);
    connect(&surveyor, &Surveyor::found, this, [this](const std::string& model) {
        for (int row = 0; row < topLevelItemCount() && isVisible(); ++row) {
            if (utf8(models_[row].path) == model) advise(row);
        }
    });
}

void ModelShelf::showEvent(QShowEvent* event) {
    QTreeWidget::showEvent(event);
    adviseFor(Json(machine_));
}

void ModelShelf::adviseFor(const Json& description) {
    machine_ = description;
    work_.dropAll();
    for (int row = 0; row < topLevelItemCount() && isVisible(); ++row) {
        if (!models_[row].hasWeights || isAdapter(models_[row])) continue;
        surveyor_.ask(utf8(models_[row].path));
        advise(row);
    }
}

void ModelShelf::advise(int row) {
    QTreeWidgetItem* item = topLevelItem(row);
    const Surveyor::Finding* finding = surveyor_.findingOn(utf8(models_[row].path));
    for (const int column : {ShelfSpeed, ShelfFirstToken}) item->setText(column, {});
    item->setIcon(ShelfMemory, {});
    item->setText(ShelfMemory,
                  finding == nullptr || finding->glanced ? QStringLiteral("…") : tr("cannot be read"));
    if (finding == nullptr) return;
    item->setToolTip(ShelfMemory, plainToolTip(finding->problem));
    if (!finding->glanced) return;
    const ModelSummary& model = finding->glanced->model;
    Workload workload{.context =
                          model.task == Task::ContinueText ? Conversation::usualContext : Workload().context};
    workload.adaptTo(model.task, model.positionLimit);
    const auto show = [this, item](const AdviceCell& cell) {
        item->setIcon(ShelfMemory, swatchIcon(residenceColor(cell.residence, palette())));
        item->setText(ShelfMemory, toQt(std::string(describeResidence(cell.residence))));
        item->setToolTip(ShelfMemory, plainToolTip(toQt(cell.describe())));
        if (!cell.speed) return;
        item->setText(ShelfSpeed, toQt(cell.speed->describeRate()));
        if (cell.speed->generates)
            item->setText(ShelfFirstToken, toQt(formatWait(cell.speed->promptSeconds)));
    };
    work_.add(
        [form = AdviceRow{.outline = model.outline}, workload,
         machine = finding->glanced->machine.with({.described = machine_})] {
            return AdviceCell::of(form, machine, workload, workload.context);
        },
        show);
}

}  // namespace layerlane::ui
