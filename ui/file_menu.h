#pragma once

#include <QMenu>
#include <QToolBar>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Opening, saving, importing and exporting.
class FileMenu : public QMenu {
    Q_OBJECT

public:
    FileMenu(QWidget& window, QToolBar& toolBar, Workbench& workbench);

    /// Takes whatever the command line takes as MODEL, after asking about unsaved changes.
    void open(const QString& model);
    void chooseFolder();
    void chooseFile();
    /// Empty if the user thinks better of it.
    QString askWhereTheModelIs(const QString& host);
    /// False if the user would rather stay.
    bool settleUnsavedChanges();
    void setDocumentOpen(bool isOpen);

signals:
    void saved(const QString& file);
    void failed(const QString& message);

private:
    void addOpeningActions(QToolBar& toolBar);
    void addDocumentActions(QToolBar& toolBar);
    QString askForModel(const QString& host, const QString& title);
    void askForHubId();
    bool save();
    bool saveAs();
    bool saveTo(const QString& file);

    QWidget& window_;
    Workbench& workbench_;
    QList<QAction*> documentActions_;
    QAction* savingModel_ = nullptr;
};

}  // namespace layerlane::ui
