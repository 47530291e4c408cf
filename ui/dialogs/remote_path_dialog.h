#pragma once

#include <QDialog>
#include <QLineEdit>
#include <QPushButton>
#include <QTreeWidget>

#include "ui/dialogs/dialog_parts.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Chooses among the folders and files of another computer.
class RemotePathDialog : public QDialog {
    Q_OBJECT

public:
    enum class Wanted : uint8_t { Folder, FolderOrFile, Files };

    /// Absolute paths; none if the user thinks better of it.
    static QStringList ask(Workbench& workbench, const QString& host, Wanted wanted, const QString& title,
                           QWidget* parent);

private:
    RemotePathDialog(Workbench& workbench, QString host, Wanted wanted, const QString& title,
                     QWidget* parent);

    void layOut();
    void browse(const QString& path);
    void showListing(const protocol::FolderListing& listing);
    QString pathOf(const QString& name) const;
    QStringList choice() const;
    void choose(const QStringList& paths);

    Workbench& workbench_;
    QString host_;
    Wanted wanted_;
    QString folder_;
    QStringList chosen_;
    QLineEdit* path_;
    QTreeWidget* entries_;
    StatusLabel* status_;
    QPushButton* choose_ = nullptr;
};

}  // namespace layerlane::ui
