#pragma once

#include <QDockWidget>
#include <QMainWindow>

#include "ui/state/advisor.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

class ModulePanel;

/// All the views of one document: the lanes, with panels docked around them. It must not outlive the
/// document.
class Workspace : public QMainWindow {
    Q_OBJECT

public:
    Workspace(Workbench& workbench, Document& document, QWidget* parent = nullptr);
    ~Workspace() override;

    const QList<QDockWidget*>& docks() const { return docks_; }
    /// Panels get title bars, by which they can be dragged, floated and closed.
    void setUnlocked(bool unlocked);
    void resetLayout();
    void focusFilter();

signals:
    void failed(const QString& message);
    void mixChosen(const QString& description, bool fitsInMemory);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QDockWidget* addPanel(const char* name, const QString& title, QWidget* panel);
    /// Whether the tree has room beside everything else.
    bool isWide() const;
    /// Each kind of layout is remembered apart.
    QString nameOfLayout() const;
    void tabifyPlots();
    void layOutForSamples();
    void layOutForConversation();
    void showAll(std::initializer_list<QDockWidget*> onTop);
    /// Gives panels those parts of the workspace's width or height.
    void share(Qt::Orientation direction, std::initializer_list<std::pair<QDockWidget*, int>> percents);
    void dressTitles();

    Advisor advisor_;
    ModulePanel* modulePanel_;
    QList<QDockWidget*> docks_;
    QDockWidget* modules_;
    QDockWidget* inspector_;
    QDockWidget* layers_ = nullptr;
    QDockWidget* time_ = nullptr;
    QDockWidget* compare_ = nullptr;
    QDockWidget* speedups_ = nullptr;
    /// Null unless the model continues text.
    QDockWidget* quality_ = nullptr;
    QDockWidget* input_ = nullptr;
    QDockWidget* problems_ = nullptr;
    /// Null unless the model converses.
    QDockWidget* conversation_ = nullptr;
    /// The setting that the layout is saved under; empty until there is one.
    QString layoutName_;
    bool canRun_;
    bool isUnlocked_ = false;
};

}  // namespace layerlane::ui
