#pragma once

#include <QDialog>
#include <QDialogButtonBox>
#include <QLineEdit>
#include <QTableWidget>

#include "core/plan/machine/part_presets.h"
#include "ui/dialogs/dialog_parts.h"
#include "ui/dialogs/other_computers_field.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// Edits the machine that the document plans for. It deletes itself when it is closed.
class MachineDialog : public QDialog {
    Q_OBJECT

public:
    MachineDialog(Document& document, QWidget* parent);

private:
    QWidget* makePartButtons();
    QWidget* makePartButton(const QString& text, PartKind kind);
    void display(const MachineDescription& machine);
    void displayDevice(int row, const DescribedDevice& device);
    void addGpu(const DescribedDevice& gpu);
    void labelRows();
    int gpuCount() const;

    // These throw InputError, naming the cell.
    MachineDescription read() const;
    DescribedDevice readDevice(int row) const;
    /// 0 if it is empty.
    double readFigure(int row, int column) const;
    QString cellText(int row, int column) const;

    void check();
    void openFile();
    void saveFile();

    const Document& document_;
    QLineEdit* name_;
    /// A row for each GPU, then the CPU's and the disk's.
    QTableWidget* table_;
    StatusLabel* status_;
    QDialogButtonBox* buttons_;
    OtherComputersField* others_ = new OtherComputersField;
};

}  // namespace layerlane::ui
