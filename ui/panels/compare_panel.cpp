#include "ui/panels/compare_panel.h"

#include <QHeaderView>
#include <QStyledItemDelegate>
#include <QVBoxLayout>

#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/common/theme.h"
#include "ui/common/throttle.h"
#include "ui/dialogs/plan_name_dialog.h"
#include "ui/plots/tradeoff_plot.h"
#include "ui/state/edits.h"

namespace layerlane::ui {
namespace {

enum PlanColumn : uint8_t {
    PlanName,
    PlanFits,
    PlanPredicted,
    PlanMeasured,
    PlanChange,
    PlanPrompt,
    PlanDisk,
    PlanPeaks,
    PlanLoss
};

class RoomyCells final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        return QStyledItemDelegate::sizeHint(option, index) + QSize(option.fontMetrics.height() * 2 / 3, 4);
    }
};

QTreeWidget* makeTable(const char* name, const QString& meaning, const QStringList& headings) {
    auto* table = named(new QTreeWidget, name);
    table->setAccessibleName(meaning);
    table->setHeaderLabels(headings);
    table->setItemDelegate(new RoomyCells(table));
    table->setRootIsDecorated(false);
    table->setUniformRowHeights(true);
    table->setAlternatingRowColors(true);
    table->setMinimumHeight(table->fontMetrics().height() * 4);
    table->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    table->header()->setMaximumSectionSize(table->fontMetrics().height() * 22);
    return table;
}

QString peaksText(const std::map<Lane, int64_t>& peaks) {
    QStringList parts;
    for (const auto& [lane, bytes] : peaks) {
        if (bytes > 0) parts << toQt(lane.label()) + ' ' + bytesText(bytes);
    }
    return parts.join(", ");
}

/// Null unless it was of the plan as it stands.
const Measurement* currentRunOf(const Document& document, size_t index) {
    const Revision::Entry& entry = document.revision().plans[index];
    const Measurement* run = document.runs().latestOf(entry.id);
    return run != nullptr && run->isOf(entry.plan, entry.fused) ? run : nullptr;
}

/// Like is set against like: two runs of one kind, or else two predictions.
QString speedAgainstActive(const Document& document, size_t index) {
    const size_t active = document.revision().activeIndex;
    if (index == active) return QObject::tr("this one");
    const Measurement* own = currentRunOf(document, index);
    const Measurement* other = currentRunOf(document, active);
    const auto ownSeconds = own != nullptr ? own->secondsPerToken() : std::nullopt;
    const auto otherSeconds = other != nullptr ? other->secondsPerToken() : std::nullopt;
    if (ownSeconds && otherSeconds && own->simulated == other->simulated)
        return QStringLiteral("%1, %2").arg(toQt(describeSpeedChange(*otherSeconds, *ownSeconds)),
                                            own->kindOfFigures());
    return QObject::tr("%1, predicted")
        .arg(toQt(describeSpeedChange(document.situation().secondsPerToken(),
                                      document.situationOf(index).secondsPerToken())));
}

}  // namespace

ComparePanel::ComparePanel(Document& document, QWidget* parent)
    : QWidget(parent),
      document_(document),
      plans_(makeTable(
          "plans", tr("Plans"),
          {tr("Plan"), tr("Fits"), tr("Predicted"), tr("Measured"), tr("Against active"), tr("Prompt"),
           tr("Read/%1").arg(document.prediction().unit()), tr("Peak memory"), tr("Loss")})),
      movesTitle_(new ElidedLabel),
      moves_(makeTable("moves", tr("What moves"), {tr("Modules"), tr("Size"), tr("From"), tr("To")})),
      tradeoff_(named(new TradeoffPlot(document), "tradeoff-plot")) {
    plans_->header()->moveSection(PlanLoss, PlanPredicted);
    plans_->headerItem()->setToolTip(PlanLoss,
                                     tr("The KL divergence that its precisions are expected to cost"));
    for (const int column : {PlanPredicted, PlanMeasured})
        plans_->headerItem()->setToolTip(column, tr("For one %1").arg(document.prediction().unit()));
    plans_->setColumnHidden(PlanPrompt, !document.prediction().generates);
    if (!document.prediction().isKnown()) {
        for (const int column : {PlanPredicted, PlanChange, PlanPrompt, PlanDisk})
            plans_->setColumnHidden(column, true);
    }
    plans_->headerItem()->setToolTip(PlanName, tr("Ticked plans are drawn over the active one in the plots"));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 4, 0, 0);
    layout->setSpacing(4);
    layout->addLayout(makeButtons());
    auto* tables = new QVBoxLayout;
    tables->addWidget(plans_, 1);
    tables->addWidget(movesTitle_);
    tables->addWidget(moves_, 1);
    auto* columns = new QHBoxLayout;
    columns->addLayout(tables, 2);
    columns->addWidget(tradeoff_, 1);
    layout->addLayout(columns, 1);
    tradeoff_->hide();

    auto* throttle = new Throttle(this, [this] { refreshPlans(); });
    connect(&document.runs(), &RunLog::changed, throttle, &Throttle::soon);
    connect(&document, &Document::planChanged, throttle, &Throttle::now);
    connect(&document, &Document::lossesChanged, throttle, &Throttle::now);
    auto* movesThrottle = new Throttle(this, [this] { refreshMoves(); });
    connect(&document, &Document::revised, movesThrottle, &Throttle::now);
    connect(plans_, &QTreeWidget::itemSelectionChanged, this, &ComparePanel::refreshMoves);
    connect(plans_, &QTreeWidget::itemActivated, this,
            [this] { edits::switchPlan(document_, chosenPlan()); });
    connect(plans_, &QTreeWidget::itemChanged, this, [this](const QTreeWidgetItem* row) {
        document_.runs().setOverlaid(row->data(PlanName, Qt::UserRole).toInt(),
                                     row->checkState(PlanName) == Qt::Checked);
    });
    connect(moves_, &QTreeWidget::itemSelectionChanged, this, [this] {
        for (QTreeWidgetItem* row : moves_->selectedItems())
            document_.select(shownMoves_.at(static_cast<size_t>(moves_->indexOfTopLevelItem(row))).modules);
    });
}

QLayout* ComparePanel::makeButtons() {
    auto* row = new QHBoxLayout;
    const auto addButton = [&](const char* name, const QString& text, auto action) {
        auto* button = named(new QPushButton(text), name);
        connect(button, &QPushButton::clicked, this, action);
        row->addWidget(button);
        return button;
    };
    addButton("copy-plan", tr("New plan"), [this] {
        edits::duplicatePlan(document_);
    })->setToolTip(tr("Start from a copy of the active plan"));
    use_ = addButton("use-plan", tr("Make active"), [this] { edits::switchPlan(document_, chosenPlan()); });
    addButton("rename-plan", tr("Rename…"), [this] { askForPlanName(*this, document_, chosenPlan()); });
    delete_ = addButton("delete-plan", tr("Delete"), [this] { edits::deletePlan(document_, chosenPlan()); });
    auto* hint = new ElidedLabel(QPalette::PlaceholderText);
    hint->setText(tr("Ticked plans are drawn over the active one in Per layer."));
    row->addSpacing(6);
    row->addWidget(hint, 1);
    return row;
}

size_t ComparePanel::chosenPlan() const {
    const auto selected = plans_->selectedItems();
    const auto row =
        static_cast<size_t>(selected.isEmpty() ? -1 : plans_->indexOfTopLevelItem(selected.front()));
    return row < document_.revision().plans.size() ? row : document_.revision().activeIndex;
}

void ComparePanel::refreshPlans() {
    const QSignalBlocker notTheUsersDoing(plans_);
    const auto count = static_cast<int>(document_.revision().plans.size());
    while (plans_->topLevelItemCount() > count) delete plans_->takeTopLevelItem(count);
    while (plans_->topLevelItemCount() < count) plans_->addTopLevelItem(new QTreeWidgetItem);
    for (int row = 0; row < count; ++row) describePlan(*plans_->topLevelItem(row), static_cast<size_t>(row));
    const bool knowsLosses = !document_.losses().isEmpty();
    plans_->setColumnHidden(PlanLoss, !knowsLosses);
    tradeoff_->setVisible(knowsLosses);
    if (knowsLosses) tradeoff_->refresh();
}

void ComparePanel::describePlan(QTreeWidgetItem& row, size_t index) const {
    const Revision::Entry& entry = document_.revision().plans[index];
    const Situation& situation = document_.situationOf(index);
    QFont weight = font();
    weight.setBold(index == document_.revision().activeIndex);
    row.setFont(PlanName, weight);
    row.setText(PlanName, entry.fused ? tr("%1 (fused)").arg(toQt(entry.name)) : toQt(entry.name));
    row.setIcon(PlanName, swatchIcon(planColor(index)));
    row.setData(PlanName, Qt::UserRole, entry.id);
    row.setCheckState(PlanName, document_.runs().isOverlaid(entry.id) ? Qt::Checked : Qt::Unchecked);
    row.setText(PlanFits, situation.fit.fits() ? tr("yes") : tr("no"));
    row.setText(PlanPredicted, secondsText(situation.secondsPerToken()));
    row.setText(PlanLoss, toQt(formatLoss(document_.lossOf(situation.layout).value_or(0))));
    row.setText(PlanChange, speedAgainstActive(document_, index));

    const Measurement* run = currentRunOf(document_, index);
    const auto token = run != nullptr ? run->secondsPerToken() : std::nullopt;
    row.setText(PlanMeasured, !token           ? tr("not run")
                              : run->simulated ? tr("%1, simulated").arg(secondsText(*token))
                                               : secondsText(*token));
    if (run != nullptr && run->result) {
        const RunResult& result = *run->result;
        row.setText(PlanPrompt, result.prefillSeconds > 0 ? secondsText(result.prefillSeconds) : QString());
        row.setText(PlanDisk, bytesText(result.diskBytesPerToken));
        row.setText(PlanPeaks, peaksText(result.peakBytes));
    } else {
        row.setText(PlanPrompt, {});
        row.setText(PlanDisk, bytesText(situation.prediction.token.diskBytes));
        row.setText(PlanPeaks, tr("%1, predicted").arg(peaksText(situation.fit.peaks())));
    }
    row.setToolTip(PlanPeaks, row.text(PlanPeaks));
}

void ComparePanel::refreshMoves() {
    const Revision& revision = document_.revision();
    use_->setEnabled(chosenPlan() != revision.activeIndex);
    delete_->setEnabled(revision.plans.size() > 1);
    const QSignalBlocker notTheUsersDoing(moves_);
    moves_->clear();
    if (revision.plans.size() == 1) {
        movesTitle_->setText(
            tr("Make a new plan, change it and run it, and this shows what moved and what that did."));
        return;
    }
    const size_t other = chosenPlan() != revision.activeIndex ? chosenPlan()
                         : revision.activeIndex == 0          ? 1
                                                              : revision.activeIndex - 1;
    shownMoves_ = movesBetween(document_.situationOf(other).layout, document_.layout());
    movesTitle_->setText(
        (shownMoves_.empty() ? tr("Nothing moves from “%1” to “%2”.") : tr("From “%1” to “%2”:"))
            .arg(toQt(revision.plans[other].name), toQt(revision.active().name)));
    if (revision.plans[other].fused != document_.isFused()) {
        movesTitle_->setText(
            movesTitle_->text() + ' ' +
            (document_.isFused() ? tr("The model is fused.") : tr("The model is no longer fused.")));
    }
    for (const Move& change : shownMoves_) {
        auto* row = new QTreeWidgetItem(
            moves_, {toQt(change.title), bytesText(change.bytes), toQt(describePlacement(change.from)),
                     toQt(describePlacement(change.to))});
        row->setIcon(2, laneIcon(change.from.lane));
        row->setIcon(3, laneIcon(change.to.lane));
    }
}

}  // namespace layerlane::ui
