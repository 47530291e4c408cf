#include "ui/advice/machine_box.h"

#include <QLineEdit>

#include "ui/state/my_machines.h"

namespace layerlane::ui {

MachineBox::MachineBox() {
    setEditable(true);
    setInsertPolicy(NoInsert);
    setCompleter(nullptr);
    setMinimumContentsLength(30);
    setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
    setAccessibleName(tr("Machine"));
    setToolTip(tr("Choose a machine, or type its parts and press Enter"));
    lineEdit()->setPlaceholderText(tr("This computer. Or type: a 4090 with 64 GB"));
    connect(this, &QComboBox::activated, this,
            [this](int index) { choose(index == 0 ? QString() : itemText(index)); });
    connect(lineEdit(), &QLineEdit::returnPressed, this, [this] { choose(currentText().simplified()); });
    display(nullptr);
}

void MachineBox::display(const Json& description) {
    shown_ = description;
    clear();
    addItem(tr("This computer"));
    for (const auto& [name, machine] : myMachines()) addItem(name);
    // Left empty, it shows what can be typed.
    setCurrentIndex(-1);
    if (!description.is_null()) setEditText(nameOfMachine(description));
}

void MachineBox::showPopup() {
    display(Json(shown_));
    QComboBox::showPopup();
}

void MachineBox::choose(const QString& text) {
    Json description;
    const std::map<QString, Json> mine = myMachines();
    try {
        if (mine.contains(text)) {
            description = mine.at(text);
        } else if (!shown_.is_null() && text == nameOfMachine(shown_)) {
            description = shown_;
        } else if (!text.isEmpty() && text != itemText(0)) {
            description = MachineDescription::fromWords(text.toStdString()).toJson();
            rememberMachine(description);
        }
    } catch (const InputError& error) {
        emit refused(QString::fromUtf8(error.what()));
        return;
    }
    display(description);
    emit chosen(description);
}

}  // namespace layerlane::ui
