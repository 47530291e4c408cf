#include "ui/advice/advice_page.h"

#include <QMessageBox>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/control_characters.h"
#include "core/report/advice/upgrades.h"
#include "core/report/view/budget_words.h"
#include "ui/dialogs/machine_dialog.h"
#include "ui/dialogs/map_dialogs.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

AdvicePage::AdvicePage(Workbench& workbench, Document& document, Surveyor& surveyor)
    : workbench_(workbench),
      document_(document),
      surveyor_(surveyor),
      machine_(named(new MachineBox, "advised-machine")),
      parts_(new ElidedLabel(QPalette::PlaceholderText)),
      status_(named(new StatusLabel, "machine-refusal")),
      reading_(mutedLabel()),
      grid_(named(new AdviceGrid, "advice-grid")),
      plan_(named(new ElidedLabel, "advised-plan")),
      upgradesTitle_(headingLabel({})),
      upgrades_(named(plainLabel(), "upgrades")) {
    const int line = fontMetrics().height();
    auto* note = new ElidedLabel(QPalette::PlaceholderText);
    note->setText(tr(
        "Predicted. The first token follows a prompt that fills the context. Click a cell to plan for it."));
    status_->hide();
    reading_->hide();
    upgrades_->setAlignment(Qt::AlignTop);
    upgrades_->setWordWrap(true);
    upgrades_->setMinimumHeight(line * 3);

    auto* column = new QWidget;
    column->setMaximumWidth(line * 130);
    auto* rows = new QVBoxLayout(column);
    rows->setSpacing(line * 2 / 3);
    rows->addLayout(makeMachineRow());
    for (QWidget* part : std::initializer_list<QWidget*>{status_, reading_, grid_, note})
        rows->addWidget(part);
    rows->addLayout(makeButtons());
    rows->addWidget(upgradesTitle_);
    rows->addWidget(upgrades_);
    rows->addStretch();
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(column);

    auto* throttle = new Throttle(this, [this] { refresh(); });
    connect(&document, &Document::planChanged, throttle, &Throttle::now);
    connect(&document, &Document::lossesChanged, throttle, &Throttle::now);
    connect(&surveyor, &Surveyor::found, throttle, &Throttle::soon);
    connect(grid_, &QTableWidget::cellClicked, this, &AdvicePage::choose);
    connect(grid_, &QTableWidget::cellActivated, this, &AdvicePage::choose);
}

QLayout* AdvicePage::makeMachineRow() {
    connect(machine_, &MachineBox::chosen, this, [this](const Json& description) {
        status_->hide();
        edits::describeMachine(document_, description);
    });
    connect(machine_, &MachineBox::refused, this, [this](const QString& reason) {
        status_->complain(reason);
        status_->show();
    });
    auto* describe = new QPushButton(tr("Describe…"));
    describe->setToolTip(tr("Choose a machine's parts, or give their figures"));
    connect(describe, &QPushButton::clicked, this, [this] { (new MachineDialog(document_, this))->open(); });
    const QString name = fontMetrics().elidedText(toQt(document_.reference().name()), Qt::ElideMiddle,
                                                  fontMetrics().height() * 22);
    auto* row = new QHBoxLayout;
    row->addWidget(headingLabel(tr("%1 on").arg(name), 1.2));
    row->addWidget(machine_);
    row->addWidget(describe);
    row->addWidget(parts_, 1);
    return row;
}

QLayout* AdvicePage::makeButtons() {
    auto* arguments = new QPushButton(tr("Arguments for llama.cpp…"));
    arguments->setToolTip(
        tr("Place the model as suits llama.cpp, at the plan's context, and show what to give it"));
    connect(arguments, &QPushButton::clicked, this, [this] {
        const Plan plan = document_.situation().replanned(Strategy::LlamaCpp);
        edits::adoptPlan(document_, "llama.cpp", plan, document_.workload().context, made_["llama.cpp"]);
        made_["llama.cpp"] = plan;
        showExport(*this, document_, PlanFormat::LlamaCpp);
    });
    auto* lanes = new QPushButton(tr("Show the lanes"));
    connect(lanes, &QPushButton::clicked, this, &AdvicePage::lanesWanted);
    auto* row = new QHBoxLayout;
    row->addWidget(plan_, 1);
    row->addWidget(arguments);
    row->addWidget(lanes);
    return row;
}

std::vector<AdviceRow> AdvicePage::rowsOfFiles() {
    const ModelReference& model = document_.reference();
    const bool isElsewhere = model.kind == ModelReference::Kind::Path && !workbench_.host().isEmpty();
    if (document_.model().format != "gguf" || isElsewhere) return {};
    surveyor_.ask(model.location, true);
    const Surveyor::Finding* own = surveyor_.findingOn(model.location);
    if (own == nullptr || !own->glanced) return {};
    const std::vector<std::string>& choices = own->glanced->choices;
    for (const std::string& choice : choices) surveyor_.ask(choice, true);
    const auto read = std::ranges::count_if(
        choices, [this](const std::string& choice) { return surveyor_.findingOn(choice) != nullptr; });
    reading_->setText(
        tr("Reading the headers of the model's other files: %1 of %2").arg(read).arg(choices.size()));
    reading_->setVisible(read < std::ssize(choices));
    if (read < std::ssize(choices)) return {};
    std::vector<AdviceRow> files;
    for (const std::string& choice : choices) {
        if (const auto& glanced = surveyor_.findingOn(choice)->glanced)
            files.push_back(AdviceRow::ofFile(glanced->model, choice));
    }
    return fileRowsOf(document_.model(), std::move(files));
}

bool AdvicePage::isOfOpenFile(const AdviceRow& row) const {
    return row.address.empty() || row.address == document_.reference().location;
}

QString AdvicePage::headingOf(const AdviceRow& row) const {
    QString heading = toQt(printableLine(row.label)) + '\n' + bytesText(row.bytes);
    const std::optional<double> loss = row.address.empty() ? document_.lossOf(row.layout()) : std::nullopt;
    if (loss > 0) heading += tr("\nloss %1").arg(toQt(formatLoss(loss.value_or(0))));
    return heading;
}

void AdvicePage::refresh() {
    const Situation& now = document_.situation();
    const QString speed =
        now.prediction.isKnown() ? toQt(Speed::of(now.prediction).describe()) : tr("speed unknown");
    plan_->setText(
        tr("The plan is “%1”: %2")
            .arg(toQt(document_.revision().active().name), now.fit.fits() ? speed : tr("it does not fit")));

    if (precisions_.empty()) precisions_ = precisionRowsOf(document_.outline());
    if (files_.empty()) files_ = rowsOfFiles();
    std::vector<AdviceRow> rows = files_.empty() ? precisions_ : files_;
    Question question{now.machine.toJson(), now.machine.bufferedReads, document_.workload()};
    if (document_.model().task == Task::ContinueText) question.workload.context = 1;
    for (const AdviceRow& row : rows) question.headings << headingOf(row);
    machine_->display(document_.revision().machine.described);
    if (question == question_) return;

    QStringList parts;
    for (const Machine own = now.machine.of({}); const MachineLane& lane : own.lanes) {
        if (!lane.lane.isDisk()) parts << tr("%1 on %2").arg(bytesText(lane.budget), toQt(lane.lane.label()));
    }
    parts_->setText(tr("A plan may use %1").arg(parts.join(", ") + toQt(describeOtherBudgets(now.machine))));
    question_ = std::move(question);
    rows_ = std::move(rows);
    contexts_ = contextsToAdviseOn(document_.model(), document_.workload().context);
    cellWork_.dropAll();
    upgradeWork_.dropAll();
    upgradesTitle_->clear();
    upgrades_->clear();
    grid_->layOut(question_.headings, contexts_);
    for (int row = 0; row < std::ssize(rows_); ++row) fillRow(row, question_.workload);
}

void AdvicePage::fillRow(int row, const Workload& workload) {
    for (int column = 0; column < std::ssize(contexts_); ++column) {
        cellWork_.add(
            [form = rows_[row], machine = document_.machine(), workload, context = contexts_[column]] {
                return AdviceCell::of(form, machine, workload, context);
            },
            [this, row, column](const AdviceCell& cell) { takeCell(row, column, cell); });
    }
}

void AdvicePage::takeCell(int row, int column, const AdviceCell& cell) {
    grid_->fill(row, column, cell);
    if (isOfOpenFile(rows_[row]) && cell.context == document_.workload().context &&
        cell.plan == document_.plan())
        grid_->setCurrentCell(row, column);
    if (!grid_->isFull()) return;
    if (!grid_->selectedItems().isEmpty())
        return showUpgradesFor(grid_->currentRow(), grid_->currentColumn());
    const auto own =
        std::ranges::find_if(rows_, [this](const AdviceRow& each) { return isOfOpenFile(each); });
    showUpgradesFor(own == rows_.end() ? 0 : static_cast<int>(own - rows_.begin()), 0);
}

void AdvicePage::switchFile(const QString& address, const NamedPlan& plan, int64_t context) {
    if (!document_.hasMeasurements()) return workbench_.switchFile(address, plan, context);
    auto* question = new QMessageBox(
        QMessageBox::Question, tr("Open another file"),
        tr("This project's runs and losses were measured on the file that is open, and will be dropped. Save "
           "the project first to keep them."),
        QMessageBox::Cancel, this);
    question->setAttribute(Qt::WA_DeleteOnClose);
    connect(question->addButton(tr("Drop them and open it"), QMessageBox::DestructiveRole),
            &QPushButton::clicked, this,
            [this, address, plan, context] { workbench_.switchFile(address, plan, context); });
    question->setDefaultButton(QMessageBox::Cancel);
    question->open();
}

void AdvicePage::choose(int row, int column) {
    const AdviceCell* cell = grid_->cellAt(row, column);
    if (cell == nullptr || workbench_.isOpening()) return;
    const AdviceRow& form = rows_[row];
    if (!isOfOpenFile(form)) return switchFile(toQt(form.address), {form.label, cell->plan}, cell->context);
    edits::adoptPlan(document_, form.label, cell->plan, cell->context, made_[form.label]);
    made_[form.label] = cell->plan;
    showUpgradesFor(row, column);
}

void AdvicePage::showUpgradesFor(int row, int column) {
    const AdviceCell& cell = *grid_->cellAt(row, column);
    upgradesTitle_->setText(
        tr("What would help %1 most, at %2").arg(toQt(rows_[row].label), toQt(formatContext(cell.context))));
    upgrades_->setText(QStringLiteral("…"));
    upgradeWork_.dropAll();
    const auto show = [this](const std::vector<Upgrade>& upgrades) {
        QStringList lines;
        for (const Upgrade& upgrade : upgrades) lines << toQt(upgrade.describe());
        upgrades_->setText(lines.isEmpty()
                               ? tr("Neither more memory nor another card would make it much faster.")
                               : lines.join('\n'));
    };
    upgradeWork_.add([form = rows_[row], cell, machine = document_.machine(),
                      workload = question_.workload] { return findUpgrades(form, cell, machine, workload); },
                     show);
}

}  // namespace layerlane::ui
