#include "ui/start_page.h"

#include <QLineEdit>
#include <QListWidget>
#include <QPushButton>
#include <QVBoxLayout>

#include "ui/advice/machine_box.h"
#include "ui/advice/model_shelf.h"
#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/state/recent_items.h"

namespace layerlane::ui {

StartPage::StartPage(Surveyor& surveyor, QWidget* parent)
    : QWidget(parent), host_(named(plainLabel(), "runs-on")) {
    const int line = fontMetrics().height();
    QLabel* icon = plainLabel();
    icon->setPixmap(applicationIcon().pixmap(QSize(3, 3) * line, devicePixelRatio()));
    auto* title = new QHBoxLayout;
    title->addWidget(icon);
    title->addWidget(headingLabel(QStringLiteral("Layerlane"), 2.4), 1);
    QLabel* purpose =
        plainLabel(tr("Spread a model over GPU, CPU and disk, and see where the time and memory go."));
    purpose->setWordWrap(true);

    auto* column = new QWidget;
    column->setFixedWidth(line * 42);
    auto* rows = new QVBoxLayout(column);
    rows->addLayout(title);
    rows->addWidget(purpose);
    rows->addSpacing(line);
    rows->addLayout(makeButtons());
    rows->addWidget(mutedLabel(tr("New here? Try the demo and press Run. Or drop a model on this window.")));
    rows->addSpacing(line);
    rows->addWidget(headingLabel(tr("From the Hugging Face Hub")));
    rows->addLayout(makeHubRow());
    rows->addWidget(
        mutedLabel(tr("Llama, Qwen, Gemma, Mixtral, BERT, Whisper and more run. Any other can be planned.")));
    rows->addSpacing(line);
    rows->addLayout(makeHostRow());
    rows->addSpacing(line);
    if (!recentItems().isEmpty()) rows->addWidget(makeList(tr("Recent"), recentItems()));
    rows->addStretch();

    auto* columns = new QHBoxLayout;
    columns->addStretch(1);
    columns->addWidget(column);
    shelf_ = makeShelf(surveyor);
    if (shelf_ != nullptr) columns->addWidget(shelf_, 100);
    columns->addStretch(1);
    auto* layout = new QVBoxLayout(this);
    layout->addStretch(2);
    layout->addLayout(columns);
    layout->addStretch(3);
    showHost({});
}

void StartPage::showHost(const QString& host) {
    host_->setText(host.isEmpty() ? tr("Models run on this computer.") : tr("Models run on %1.").arg(host));
    if (shelf_ != nullptr) shelf_->setVisible(host.isEmpty());
}

QLayout* StartPage::makeHostRow() {
    auto* change = new QPushButton(tr("Connect over SSH…"));
    change->setToolTip(tr("Open and run models on another computer, from this window"));
    connect(change, &QPushButton::clicked, this, &StartPage::hostWanted);
    auto* row = new QHBoxLayout;
    row->addWidget(host_, 1);
    row->addWidget(change);
    return row;
}

QLayout* StartPage::makeButtons() {
    auto* row = new QHBoxLayout;
    const auto addButton = [&](const QString& text, auto action) {
        auto* button = new QPushButton(text);
        button->setMinimumHeight(fontMetrics().height() * 3);
        connect(button, &QPushButton::clicked, this, action);
        row->addWidget(button);
        return button;
    };
    addButton(tr("Open a model folder…"), &StartPage::folderWanted);
    addButton(tr("Open a project or file…"), &StartPage::fileWanted);
    QPushButton* demo = addButton(tr("Try the demo"), [this] { emit chosen(QStringLiteral("demo")); });
    demo->setObjectName("demo");
    demo->setToolTip(tr("A small model with random weights, made on the spot"));
    return row;
}

QLayout* StartPage::makeHubRow() {
    auto* id = new QLineEdit;
    id->setObjectName("hub-id");
    id->setAccessibleName(tr("Hub id"));
    id->setPlaceholderText(tr("A model id, such as openai-community/gpt2"));
    auto* open = new QPushButton(tr("Open"));
    const auto choose = [this, id] { emit chosen(id->text().trimmed()); };
    connect(id, &QLineEdit::returnPressed, this, choose);
    connect(open, &QPushButton::clicked, this, choose);
    auto* row = new QHBoxLayout;
    row->addWidget(id, 1);
    row->addWidget(open);
    return row;
}

QWidget* StartPage::makeShelf(Surveyor& surveyor) {
    std::vector<CachedModel> models = listCachedModels();
    std::ranges::move(listGgufsBelow(foldersOfOtherPrograms()), std::back_inserter(models));
    if (models.empty()) return nullptr;
    auto* shelf = named(new ModelShelf(std::move(models), surveyor), "shelf");
    shelf->setMinimumHeight(fontMetrics().height() * 24);
    shelf->setAccessibleName(tr("Models on this computer"));
    auto* machine = named(new MachineBox, "shelf-machine");
    QLabel* refusal = mutedLabel();
    refusal->setWordWrap(true);
    connect(shelf, &ModelShelf::chosen, this, &StartPage::chosen);
    connect(machine, &MachineBox::refused, refusal, &QLabel::setText);
    connect(machine, &MachineBox::chosen, refusal, &QLabel::clear);
    connect(machine, &MachineBox::chosen, shelf, &ModelShelf::adviseFor);
    connect(machine, &MachineBox::chosen, this, &StartPage::machineChosen);

    auto* heading = new QHBoxLayout;
    heading->addWidget(headingLabel(tr("Your models, on")));
    heading->addWidget(machine, 1);
    auto* column = new QWidget;
    column->setMaximumWidth(fontMetrics().height() * 54);
    auto* rows = new QVBoxLayout(column);
    rows->addLayout(heading);
    rows->addWidget(shelf, 1);
    rows->addWidget(refusal);
    return column;
}

QWidget* StartPage::makeList(const QString& title, const QStringList& models) {
    auto* list = new QListWidget;
    list->setAccessibleName(title);
    list->addItems(models);
    list->setSpacing(2);
    list->setTextElideMode(Qt::ElideMiddle);
    list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    list->setFixedHeight(6 * (list->sizeHintForRow(0) + 4) + 6);
    list->setCursor(Qt::PointingHandCursor);
    const auto choose = [this](const QListWidgetItem* item) { emit chosen(item->text()); };
    connect(list, &QListWidget::itemClicked, this, choose);
    connect(list, &QListWidget::itemActivated, this, choose);
    auto* column = new QWidget;
    auto* rows = new QVBoxLayout(column);
    rows->setContentsMargins({});
    rows->addWidget(headingLabel(title));
    rows->addWidget(list);
    return column;
}

}  // namespace layerlane::ui
