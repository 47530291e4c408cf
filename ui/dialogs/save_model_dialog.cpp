#include "ui/dialogs/save_model_dialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QDir>
#include <QFileInfo>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

#include "core/report/protocol/ssh.h"
#include "ui/common/text.h"
#include "ui/dialogs/dialog_parts.h"
#include "ui/dialogs/folder_field.h"

namespace layerlane::ui {

void askToSaveModel(QWidget& parent, Workbench& workbench) {
    QDialog* dialog = makeDialog(parent, QObject::tr("Save a copy of the model"));
    auto* folder = new QLineEdit;
    folder->setAccessibleName(QObject::tr("Folder"));
    auto* format = named(new QComboBox, "format");
    format->addItems({QObject::tr("safetensors"), QObject::tr("PyTorch")});
    auto* dtype = named(new QComboBox, "dtype");
    dtype->addItem(QObject::tr("As they are"), QString());
    for (const char* name : {"float32", "bfloat16", "float16"}) dtype->addItem(name, name);
    auto* shardSize = new QLineEdit(QStringLiteral("5 GB"));
    auto* merging = named(new QCheckBox(QObject::tr("&Merge the adapter into the weights")), "merging");
    auto* status = new StatusLabel;
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Save | QDialogButtonBox::Cancel);

    auto* form = new QFormLayout(dialog);
    form->addRow(QObject::tr("Folder"),
                 withFolderButton(folder, workbench, QObject::tr("Choose an empty folder")));
    form->addRow(QObject::tr("&Format"), format);
    form->addRow(QObject::tr("&Weights"), dtype);
    form->addRow(QObject::tr("&Largest file"), shardSize);
    form->addRow(merging);
    form->setRowVisible(merging, workbench.document()->model().adapter.exists());
    form->addRow(status);
    form->addRow(buttons);

    const QString host = workbench.host();
    const auto read = [=] {
        return SaveOptions{
            toPath(host.isEmpty() ? QFileInfo(folder->text()).absoluteFilePath()
                                  : toQt(protocol::withoutTilde(folder->text().toStdString()))),
            static_cast<SaveOptions::Format>(format->currentIndex()),
            parseSize(shardSize->text().toStdString()), dtype->currentData().toString().toStdString(),
            merging->isChecked()};
    };
    const auto check = [=] {
        const bool isSound = status->attempt([&] {
            const SaveOptions options = read();
            if (folder->text().isEmpty())
                return QObject::tr("Choose a folder. The copy does not depend on the plan.");
            if (!host.isEmpty())
                return QObject::tr("The folder is on %1. Any model in it will be replaced.").arg(host);
            return QDir(folder->text()).exists() && !QDir(folder->text()).isEmpty()
                       ? QObject::tr("The folder is not empty: any model in it will be replaced.")
                       : QObject::tr("In files of at most %1.").arg(bytesText(options.maxShardBytes));
        });
        buttons->button(QDialogButtonBox::Save)->setEnabled(isSound && !folder->text().isEmpty());
    };
    for (const QLineEdit* field : {folder, shardSize})
        QObject::connect(field, &QLineEdit::textChanged, dialog, check);
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [=, &workbench] {
        workbench.saveModel(read());
        dialog->accept();
    });
    check();
    dialog->open();
}

}  // namespace layerlane::ui
