#include "ui/dialogs/other_computers_field.h"

#include <QHBoxLayout>

#include "ui/common/labels.h"

namespace layerlane::ui {

OtherComputersField::OtherComputersField()
    : count_(named(new QSpinBox, "computers")),
      gigabits_(named(new QDoubleSpinBox, "network-rate")),
      delay_(named(new QDoubleSpinBox, "network-delay")) {
    count_->setRange(1, Host::mostOthers + 1);
    gigabits_->setRange(0, 10000);
    gigabits_->setSuffix(tr(" Gbit/s"));
    delay_->setRange(0, 10000);
    delay_->setDecimals(3);
    delay_->setSuffix(tr(" ms"));
    for (QDoubleSpinBox* figure : {gigabits_, delay_}) {
        figure->setSpecialValueText(tr("Gigabit Ethernet's"));
        connect(figure, &QDoubleSpinBox::valueChanged, this, &OtherComputersField::changed);
    }
    connect(count_, &QSpinBox::valueChanged, this, &OtherComputersField::changed);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    const auto add = [layout](const QString& label, QWidget* field) {
        field->setAccessibleName(label);
        layout->addWidget(plainLabel(label));
        layout->addWidget(field);
    };
    add(tr("Computers like this"), count_);
    add(tr("Network"), gigabits_);
    add(tr("Delay each way"), delay_);
    layout->addStretch();
}

void OtherComputersField::display(const MachineDescription& machine) {
    const QSignalBlocker notTheUsersDoing(this);
    const DescribedHosts first = machine.others.empty() ? DescribedHosts{{"host"}} : machine.others.front();
    const bool areAlike =
        machine.others.empty() || (machine.others.size() == 1 && first.computer.gpus == machine.gpus &&
                                   first.computer.cpu == machine.cpu &&
                                   first.computer.diskGigabytesPerSecond == machine.diskGigabytesPerSecond);
    int count = 1;
    for (const DescribedHosts& group : machine.others) count += group.count;
    count_->setValue(count);
    gigabits_->setValue(first.gigabitsPerSecond);
    delay_->setValue(first.delayMilliseconds);
    name_ = first.computer.name;
    unlike_ = areAlike ? std::vector<DescribedHosts>() : machine.others;
    setEnabled(areAlike);
    setToolTip(areAlike ? QString()
                        : tr("The other computers differ from this one. Edit them in the machine's file."));
}

std::vector<DescribedHosts> OtherComputersField::beside(const MachineDescription& first) const {
    if (!unlike_.empty() || count_->value() == 1) return unlike_;
    return {{{name_, first.gpus, first.cpu, first.diskGigabytesPerSecond},
             count_->value() - 1,
             gigabits_->value(),
             delay_->value()}};
}

}  // namespace layerlane::ui
