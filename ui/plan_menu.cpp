#include "ui/plan_menu.h"

#include <QToolButton>

#include "ui/machine_dialog.h"
#include "ui/size_dialog.h"
#include "ui/text.h"

namespace layerlane::ui {
namespace {

void addMenuButton(QToolBar& toolBar, QAction* action, QMenu* menu, QToolButton::ToolButtonPopupMode mode) {
    toolBar.addAction(action);
    auto* button = qobject_cast<QToolButton*>(toolBar.widgetForAction(action));
    button->setMenu(menu);
    button->setPopupMode(mode);
}

}  // namespace

PlanMenu::PlanMenu(QWidget& window, QToolBar& toolBar) : QMenu(tr("&Plan"), &window), window_(window) {
    addHistoryActions(toolBar);
    addSeparator();
    toolBar.addSeparator();
    addPlannerActions(toolBar);
    addSeparator();
    addMachineActions(toolBar);
}

void PlanMenu::addHistoryActions(QToolBar& toolBar) {
    QAction* undo = named(histories_.createUndoAction(this), "undo");
    undo->setShortcut(QKeySequence::Undo);
    undo->setIconText(tr("Undo"));
    QAction* redo = named(histories_.createRedoAction(this), "redo");
    redo->setShortcuts(QKeySequence::Redo);
    redo->setIconText(tr("Redo"));
    addActions({undo, redo});
    toolBar.addSeparator();
    toolBar.addActions({undo, redo});
}

void PlanMenu::addPlannerActions(QToolBar& toolBar) {
    const auto placing = [this](Strategy strategy) {
        return [this, strategy] { document_->placeAutomatically(strategy, forAccelerate_->isChecked()); };
    };
    QAction* place =
        named(addAction(tr("&Auto-place"), QKeySequence(tr("Ctrl+P")), this, placing(Strategy::Fastest)),
              "auto-place");
    place->setToolTip(tr("Find the fastest plan within the budgets, leaving what is pinned"));

    QMenu* strategies = addMenu(tr("Auto-place &by"));
    strategies->addAction(tr("&Fastest"), this, placing(Strategy::Fastest));
    forAccelerate_ =
        named(strategies->addAction(tr("&Keep Fastest to what accelerate can run")), "for-accelerate");
    forAccelerate_->setCheckable(true);
    strategies->addSeparator();
    named(strategies->addAction(tr("accelerate's &sequential"), this, placing(Strategy::Sequential)),
          "sequential");
    strategies->addAction(tr("accelerate's &balanced, or auto"), this, placing(Strategy::Balanced));
    strategies->addAction(tr("accelerate's balanced_low_&0"), this, placing(Strategy::BalancedLow0));
    addMenuButton(toolBar, place, strategies, QToolButton::MenuButtonPopup);
    documentActions_ << place << strategies->menuAction();
}

void PlanMenu::addMachineActions(QToolBar& toolBar) {
    QMenu* machines = addMenu(tr("&Machine"));
    thisComputer_ = named(machines->addAction(tr("Plan for &this computer"), this,
                                              [this] { document_->describeMachine(nullptr); }),
                          "this-computer");
    named(machines->addAction(tr("&Describe a machine…"), this,
                              [this] { (new MachineDialog(*document_, &window_))->open(); }),
          "describe-machine");
    addGpu_ = named(addAction(tr("Add simulated &GPU…"), this,
                              [this] {
                                  askForSize(window_, tr("Add simulated GPU"),
                                             tr("How much memory does the card have?"), 8 * gibibyte,
                                             [this](int64_t bytes) { document_->addSimulatedGpu(bytes); });
                              }),
                    "add-gpu");
    removeGpu_ = named(
        addAction(tr("&Remove last simulated GPU"), this, [this] { document_->removeLastSimulatedGpu(); }),
        "remove-gpu");
    machine_ = named(new QAction(tr("Machine"), this), "machine");
    addMenuButton(toolBar, machine_, machines, QToolButton::InstantPopup);
    toolBar.addAction(addGpu_);
    documentActions_ << machine_ << machines->menuAction();
}

void PlanMenu::follow(Document* document) {
    document_ = document;
    const bool isOpen = document != nullptr;
    if (isOpen) histories_.addStack(&document->history());
    histories_.setActiveStack(isOpen ? &document->history() : nullptr);
    for (QAction* action : std::as_const(documentActions_)) action->setEnabled(isOpen);
    addGpu_->setVisible(isOpen && document->canSimulateGpus());
    removeGpu_->setVisible(isOpen && document->machine().isSimulated());

    const QString described = isOpen ? toQt(document->machine().describedAs) : QString();
    thisComputer_->setEnabled(!described.isEmpty());
    const QString name =
        fontMetrics()
            .elidedText(described.simplified(), Qt::ElideRight, fontMetrics().averageCharWidth() * 24)
            .replace('&', "&&");
    machine_->setIconText(tr("Machine: %1").arg(described.isEmpty() ? tr("this computer") : name));
}

}  // namespace layerlane::ui
