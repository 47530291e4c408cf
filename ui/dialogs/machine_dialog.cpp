#include "ui/dialogs/machine_dialog.h"

#include <QFileDialog>
#include <QFormLayout>
#include <QHeaderView>
#include <QMenu>
#include <QPushButton>

#include <array>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/report/view/budget_words.h"
#include "ui/common/text.h"
#include "ui/state/edits.h"
#include "ui/state/my_machines.h"

namespace layerlane::ui {
namespace {

constexpr int nameColumn = 0;
constexpr int memoryColumn = 1;
constexpr int firstFigureColumn = 2;
constexpr std::array figureColumns{&DescribedDevice::gigabytesPerSecond, &DescribedDevice::teraflops,
                                   &DescribedDevice::halfTeraflops, &DescribedDevice::bfloat16Teraflops,
                                   &DescribedDevice::linkGigabytesPerSecond};
constexpr int sharingColumn = firstFigureColumn + static_cast<int>(figureColumns.size());
constexpr int linkColumn = sharingColumn - 1;

QString figureText(double figure) {
    return figure > 0 ? QString::number(figure, 'g', 12) : QString();
}

/// Exact, so that a size comes back as it was.
QString sizeText(int64_t bytes) {
    if (bytes == 0) return {};
    return parseSize(formatBytes(bytes)) == bytes ? bytesText(bytes) : toQt(concat(bytes, " B"));
}

/// So that a new machine does not take the place of one that is remembered.
QString unusedMachineName() {
    const std::map<QString, Json> mine = myMachines();
    QString name = MachineDialog::tr("Another machine");
    for (int number = 2; mine.contains(name); ++number)
        name = MachineDialog::tr("Another machine %1").arg(number);
    return name;
}

}  // namespace

MachineDialog::MachineDialog(Document& document, QWidget* parent)
    : QDialog(parent),
      document_(document),
      name_(new QLineEdit),
      table_(named(new QTableWidget(0, sharingColumn + 1), "devices")),
      status_(new StatusLabel),
      buttons_(new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel)) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(tr("Describe a machine"));
    table_->setAccessibleName(tr("Devices"));
    table_->setHorizontalHeaderLabels({tr("Name"), tr("Memory"), tr("Reads, GB/s"), tr("fp32 TFLOPS"),
                                       tr("fp16 TFLOPS"), tr("bf16 TFLOPS"), tr("Link, GB/s"),
                                       tr("Shares RAM")});
    table_->horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    table_->setEditTriggers(QAbstractItemView::AllEditTriggers);
    table_->setSelectionMode(QAbstractItemView::SingleSelection);
    table_->setMinimumSize(fontMetrics().averageCharWidth() * 130, fontMetrics().height() * 12);
    QLabel* hint =
        mutedLabel(tr("Give peak figures, as on a datasheet. An empty cell means this computer's figure, or "
                      "a typical one for a GPU; for bf16, the same as fp16."));
    hint->setWordWrap(true);
    auto* layout = new QFormLayout(this);
    layout->addRow(tr("Name"), name_);
    for (QWidget* row :
         std::initializer_list<QWidget*>{table_, makePartButtons(), others_, hint, status_, buttons_})
        layout->addRow(row);

    connect(buttons_->addButton(tr("Open…"), QDialogButtonBox::ActionRole), &QPushButton::clicked, this,
            &MachineDialog::openFile);
    connect(buttons_->addButton(tr("Save…"), QDialogButtonBox::ActionRole), &QPushButton::clicked, this,
            &MachineDialog::saveFile);
    connect(buttons_, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(buttons_, &QDialogButtonBox::accepted, this, [this, &document] {
        const auto apply = [&] {
            edits::describeMachine(document, read().toJson());
            rememberMachine(read().toJson());
            return QString();
        };
        if (status_->attempt(apply)) accept();
    });
    connect(table_, &QTableWidget::itemChanged, this, &MachineDialog::check);
    connect(others_, &OtherComputersField::changed, this, &MachineDialog::check);
    connect(&document, &QObject::destroyed, this, &QDialog::reject);

    const Json& described = document.revision().machine.described;
    display(described.is_null() ? MachineDescription{unusedMachineName().toStdString()}
                                : MachineDescription::fromJson(JsonView(described, "The machine")));
}

QWidget* MachineDialog::makePartButtons() {
    auto* add = new QPushButton(tr("Add a GPU"));
    add->setMenu(new QMenu(add));
    for (const DescribedDevice& preset : gpuPresets()) {
        add->menu()
            ->addAction(tr("%1\t%2").arg(toQt(preset.name), bytesText(preset.memory)), this,
                        [this, preset] { addGpu(preset); })
            ->setObjectName(toQt(preset.preset));
    }
    add->menu()->addSeparator();
    add->menu()->addAction(tr("Another card"), this, [this] { addGpu({.memory = 8 * gibibyte}); });
    auto* remove = new QPushButton(tr("Remove the GPU"));
    connect(remove, &QPushButton::clicked, this, [this] {
        if (gpuCount() == 0) return;
        const int row = table_->currentRow();
        table_->removeRow(row >= 0 && row < gpuCount() ? row : gpuCount() - 1);
        labelRows();
    });
    auto* buttons = new QWidget;
    auto* layout = new QHBoxLayout(buttons);
    layout->setContentsMargins({});
    layout->addWidget(add);
    layout->addWidget(remove);
    layout->addStretch();
    layout->addWidget(makePartButton(tr("RAM"), PartKind::Ram));
    layout->addWidget(makePartButton(tr("CPU"), PartKind::Cpu));
    layout->addWidget(makePartButton(tr("Disk"), PartKind::Disk));
    layout->addWidget(makePartButton(tr("One shared memory"), PartKind::Computer));
    return buttons;
}

QWidget* MachineDialog::makePartButton(const QString& text, PartKind kind) {
    auto* button = new QPushButton(text);
    button->setMenu(new QMenu(button));
    const auto addChange = [&](const QString& label, const std::function<void(MachineDescription&)>& change) {
        return button->menu()->addAction(label, this, [this, change] {
            status_->attempt([&] {
                MachineDescription machine = read();
                change(machine);
                display(machine);
                return status_->text();
            });
        });
    };
    for (int64_t size = 16; kind == PartKind::Ram && size <= 512; size *= 2) {
        addChange(tr("%1 GB").arg(size), [size](MachineDescription& machine) {
            (machine.cpu ? *machine.cpu : machine.cpu.emplace()).memory = size * gibibyte;
        });
    }
    button->menu()->addSeparator();
    for (const DescribedDevice& part : partPresets(kind)) {
        const QString figure = kind == PartKind::Cpu ? tr("%1 TFLOPS").arg(part.teraflops)
                                                     : tr("%1 GB/s").arg(part.gigabytesPerSecond);
        addChange(toQt(part.name) + '\t' + figure, [kind, part](MachineDescription& machine) {
            fitPart(machine, kind, part);
        })->setObjectName(toQt(part.preset));
    }
    return button;
}

int MachineDialog::gpuCount() const {
    return table_->rowCount() - 2;
}

void MachineDialog::display(const MachineDescription& machine) {
    name_->setText(toQt(machine.name));
    others_->display(machine);
    table_->setRowCount(2);
    displayDevice(0, machine.cpu.value_or(DescribedDevice()));
    displayDevice(1, {.gigabytesPerSecond = machine.diskGigabytesPerSecond.value_or(0)});
    for (int column = 0; column < table_->columnCount(); ++column) {
        const QSignalBlocker notTheUsersDoing(table_);
        if (column != firstFigureColumn) table_->item(1, column)->setFlags({});
        if (column >= linkColumn) table_->item(0, column)->setFlags({});
    }
    for (const DescribedDevice& gpu : machine.gpus) addGpu(gpu);
    labelRows();
}

void MachineDialog::displayDevice(int row, const DescribedDevice& device) {
    const QSignalBlocker notTheUsersDoing(table_);
    QStringList texts{toQt(device.name), sizeText(device.memory)};
    for (const auto figure : figureColumns) texts << figureText(device.*figure);
    for (int column = 0; column < texts.size(); ++column)
        table_->setItem(row, column, new QTableWidgetItem(texts[column]));
    // llama.cpp's rate has no column, and holds for as long as the memory's stays.
    table_->item(row, firstFigureColumn)
        ->setData(Qt::UserRole, QVariantList{device.gigabytesPerSecond, device.llamaCppGigabytesPerSecond});
    auto* sharing = new QTableWidgetItem;
    sharing->setFlags(Qt::ItemIsEnabled | Qt::ItemIsSelectable | Qt::ItemIsUserCheckable);
    if (row < gpuCount()) sharing->setCheckState(device.sharesCpuMemory ? Qt::Checked : Qt::Unchecked);
    table_->setItem(row, sharingColumn, sharing);
}

void MachineDialog::addGpu(const DescribedDevice& gpu) {
    const int row = gpuCount();
    if (row == Lane::mostGpus) return;
    table_->insertRow(row);
    displayDevice(row, gpu);
    labelRows();
}

void MachineDialog::labelRows() {
    QStringList labels;
    for (int gpu = 0; gpu < gpuCount(); ++gpu) labels << toQt(Lane::gpu(gpu).label());
    table_->setVerticalHeaderLabels(labels << toQt(Lane::cpu().label()) << toQt(Lane::disk().label()));
    check();
}

QString MachineDialog::cellText(int row, int column) const {
    return table_->item(row, column)->text().trimmed();
}

double MachineDialog::readFigure(int row, int column) const {
    const QString text = cellText(row, column);
    bool isNumber = false;
    double figure = text.toDouble(&isNumber);
    if (!isNumber) figure = locale().toDouble(text);
    if (text.isEmpty() || (figure >= 1e-6 && figure <= 1e9)) return figure;
    throw InputError(
        tr("%1, %2: '%3' is not a number above 0.")
            .arg(table_->verticalHeaderItem(row)->text(), table_->horizontalHeaderItem(column)->text(), text)
            .toStdString());
}

DescribedDevice MachineDialog::readDevice(int row) const {
    DescribedDevice device{.name = cellText(row, nameColumn).toStdString()};
    const QString memory = cellText(row, memoryColumn);
    if (row < gpuCount() || !memory.isEmpty()) device.memory = parseMemory(memory.toStdString());
    device.sharesCpuMemory = table_->item(row, sharingColumn)->checkState() == Qt::Checked;
    for (int index = 0; index < std::ssize(figureColumns); ++index)
        device.*figureColumns.at(index) = readFigure(row, firstFigureColumn + index);
    const QVariantList shown = table_->item(row, firstFigureColumn)->data(Qt::UserRole).toList();
    if (shown.front() == device.gigabytesPerSecond)
        device.llamaCppGigabytesPerSecond = shown.back().toDouble();
    for (const DescribedDevice& preset : gpuPresets()) {
        DescribedDevice unmarked = preset;
        unmarked.preset.clear();
        if (row < gpuCount() && device == unmarked) return preset;
    }
    return device;
}

MachineDescription MachineDialog::read() const {
    MachineDescription machine{name_->text().toStdString()};
    for (int row = 0; row < gpuCount(); ++row) machine.gpus.push_back(readDevice(row));
    if (DescribedDevice cpu = readDevice(gpuCount()); cpu != DescribedDevice()) {
        if (cpu.memory == 0) cpu.memory = document_.computer().find(Lane::cpu())->capacity;
        machine.cpu = cpu;
    }
    if (const double rate = readFigure(gpuCount() + 1, firstFigureColumn); rate > 0)
        machine.diskGigabytesPerSecond = rate;
    machine.others = others_->beside(machine);
    return machine;
}

void MachineDialog::check() {
    buttons_->button(QDialogButtonBox::Ok)->setEnabled(status_->attempt([this] {
        QStringList budgets;
        const Machine machine = document_.computer().with({.described = read().toJson()});
        for (const Machine own = machine.of({}); const MachineLane& lane : own.lanes) {
            if (!lane.lane.isDisk())
                budgets << tr("%1 of %2 on %3")
                               .arg(bytesText(lane.budget), bytesText(lane.capacity),
                                    toQt(lane.lane.label()));
        }
        return tr("A plan may use %1.").arg(budgets.join(", ") + toQt(describeOtherBudgets(machine)));
    }));
}

void MachineDialog::openFile() {
    const QString file =
        QFileDialog::getOpenFileName(this, tr("Open a machine"), {}, tr("Machines (*.json)"));
    if (file.isEmpty()) return;
    status_->attempt([&] {
        const Json json = MachineDescription::fromArgument(file.toStdString());
        display(MachineDescription::fromJson(JsonView(json, file.toStdString())));
        return status_->text();
    });
}

void MachineDialog::saveFile() {
    const QString file =
        QFileDialog::getSaveFileName(this, tr("Save the machine"), "machine.json", tr("Machines (*.json)"));
    if (file.isEmpty()) return;
    status_->attempt([&] {
        writeTextFile(toPath(file), dumpJson(read().toJson(), 2) + "\n");
        return tr("Saved %1").arg(file);
    });
}

}  // namespace layerlane::ui
