#include "ui/dialogs/folder_field.h"

#include <QFileDialog>
#include <QHBoxLayout>
#include <QPushButton>

#include "ui/dialogs/remote_path_dialog.h"

namespace layerlane::ui {

QLayout* withFolderButton(QLineEdit* folder, Workbench& workbench, const QString& title) {
    folder->setMinimumWidth(folder->fontMetrics().height() * 20);
    auto* browse = new QPushButton(QObject::tr("Choose…"));
    browse->setAutoDefault(false);
    QObject::connect(browse, &QPushButton::clicked, folder, [folder, title, &workbench] {
        const QString chosen = workbench.host().isEmpty()
                                   ? QFileDialog::getExistingDirectory(folder, title)
                                   : RemotePathDialog::ask(workbench, workbench.host(),
                                                           RemotePathDialog::Wanted::Folder, title, folder)
                                         .value(0);
        if (!chosen.isEmpty()) folder->setText(chosen);
    });
    auto* row = new QHBoxLayout;
    row->addWidget(folder, 1);
    row->addWidget(browse);
    return row;
}

}  // namespace layerlane::ui
