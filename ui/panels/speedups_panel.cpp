#include "ui/panels/speedups_panel.h"

#include <QCheckBox>
#include <QComboBox>
#include <QGridLayout>
#include <QSpinBox>

#include "ui/common/labels.h"
#include "ui/common/throttle.h"
#include "ui/dialogs/draft_dialog.h"
#include "ui/state/chosen_threads.h"
#include "ui/state/edits.h"

namespace layerlane::ui {
namespace {

// The choices of drafts that come after those of DraftChoice.
constexpr int headIndex = draftChoiceNames.size();
constexpr int smallerModelIndex = headIndex + 1;

}  // namespace

SpeedupsPanel::SpeedupsPanel(Workbench& workbench, Document& document, QWidget* parent)
    : QScrollArea(parent),
      workbench_(workbench),
      document_(document),
      grid_(new QGridLayout(new QWidget)),
      pack_(new QComboBox),
      drafts_(new QComboBox),
      expertCache_(new QCheckBox(tr("In spare budget"))),
      threads_(new QSpinBox) {
    setAccessibleName(tr("Speed-ups"));
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setFrameShape(NoFrame);
    grid_->setHorizontalSpacing(12);
    grid_->setColumnStretch(2, 1);
    grid_->addWidget(mutedLabel(tr("None of these changes what a CPU answers.")), 0, 0, 1, 3);

    pack_->addItems({tr("Where it pays"), tr("Off"), tr("Everywhere, with a copy on disk")});
    drafts_->addItems({tr("Where they pay"), tr("Off"), tr("From the text only"), tr("From 4-bit stand-ins"),
                       tr("From the checkpoint's draft head"), tr("From a smaller model…")});
    threads_->setRange(0, 4096);
    threads_->setSpecialValueText(tr("As many as are free"));
    threads_->setKeyboardTracking(false);
    threads_->setValue(chosenThreads(workbench.triedHost()));
    addRow(&SpeedupNotes::packing, "pack", tr("Keeps bf16 weights in 12 bits, without loss"), pack_);
    addRow(&SpeedupNotes::drafts, "drafts", tr("Guesses several tokens, and checks them in one pass"),
           drafts_);
    addRow(&SpeedupNotes::expertCache, "expert-cache", tr("Keeps the latest experts of the slower lanes"),
           expertCache_);
    addRow(&SpeedupNotes::promptsOnGpu, "prompts", tr("Sends the CPU's weights to a GPU for a prompt"),
           mutedLabel(tr("Chosen on each card")));
    addRow(&SpeedupNotes::threads, "threads",
           tr("The CPU threads to use. Changing it opens the model again."), threads_);
    grid_->setRowStretch(grid_->rowCount(), 1);
    setWidget(grid_->parentWidget());

    connect(pack_, &QComboBox::activated, this, [this](int index) {
        change([&](Speedups& speedups) { speedups.pack = static_cast<PackChoice>(index); });
    });
    connect(drafts_, &QComboBox::activated, this, &SpeedupsPanel::chooseDrafts);
    connect(expertCache_, &QCheckBox::clicked, this,
            [this](bool isOn) { change([&](Speedups& speedups) { speedups.cachesExperts = isOn; }); });
    // Not at each step of the box, since the model opens again.
    connect(threads_, &QSpinBox::editingFinished, this,
            [this] { workbench_.chooseThreads(threads_->value()); });
    auto* throttle = new Throttle(widget(), [this] { refresh(); });
    connect(&document, &Document::planChanged, throttle, &Throttle::now);
    // After an opening that failed, the choices go back to what is in force.
    connect(&workbench, &Workbench::failed, throttle, &Throttle::now);
}

void SpeedupsPanel::addRow(SpeedupNote SpeedupNotes::* note, const char* name, const QString& meaning,
                           QWidget* control) {
    const Row& row = rows_.emplace_back(note, headingLabel({}), named(control, name), plainLabel());
    row.text->setObjectName(QString::fromLatin1(name) + "-note");
    row.text->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    row.text->setWordWrap(true);
    control->setToolTip(meaning);
    control->setAccessibleName(meaning);
    const int line = grid_->rowCount();
    grid_->addWidget(row.title, line, 0);
    grid_->addWidget(control, line, 1);
    grid_->addWidget(row.text, line, 2);
}

void SpeedupsPanel::change(const std::function<void(Speedups&)>& edit) {
    Speedups speedups = document_.workload().speedups;
    edit(speedups);
    edits::chooseSpeedups(document_, speedups);
}

void SpeedupsPanel::chooseDrafts(int index) {
    if (index == smallerModelIndex) {
        refresh();
        askForDraft(*this, workbench_);
    } else if (index == headIndex) {
        workbench_.chooseDraft(QStringLiteral("head"));
    } else {
        change([&](Speedups& speedups) { speedups.draft = static_cast<DraftChoice>(index); });
        if (document_.outline().draft()) workbench_.chooseDraft({});
    }
}

void SpeedupsPanel::refresh() {
    const Situation& now = document_.situation();
    const Speedups& speedups = now.workload.speedups;
    const DraftModel::Kind draft = document_.reference().draft.kind;
    pack_->setCurrentIndex(static_cast<int>(speedups.pack));
    drafts_->setCurrentIndex(draft == DraftModel::Kind::None   ? static_cast<int>(speedups.draft)
                             : draft == DraftModel::Kind::Head ? headIndex
                                                               : smallerModelIndex);
    drafts_->setEnabled(now.outline()[rootModule].demands.checksGuesses);
    expertCache_->setChecked(speedups.cachesExperts);

    const Measurement* run = document_.currentMeasurement();
    const SpeedupNotes notes(now.layout, now.machine, now.fit, now.prediction,
                             run != nullptr && run->result ? &*run->result : nullptr);
    for (const Row& row : rows_) {
        const SpeedupNote& note = notes.*row.note;
        row.title->setText(toQt(std::string(note.title)));
        row.text->setText(toQt(note.chosen + " " + note.earned).trimmed());
        row.text->setForegroundRole(note.isUsed ? QPalette::WindowText : QPalette::PlaceholderText);
        const bool hasBearing = !note.chosen.empty() || row.control == threads_;
        for (QWidget* part : std::initializer_list<QWidget*>{row.title, row.control, row.text})
            part->setVisible(hasBearing);
    }
}

}  // namespace layerlane::ui
