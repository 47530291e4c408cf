#include "ui/plan_menu.h"

#include "ui/common/menu_button.h"
#include "ui/dialogs/plan_name_dialog.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

PlanMenu::PlanMenu(QWidget& window, QToolBar& toolBar) : QMenu(tr("&Plan"), &window), window_(window) {
    addHistoryActions(toolBar);
    addSeparator();
    toolBar.addSeparator();
    addPlannerActions(toolBar);
    addFuseAction(toolBar);
    addSeparator();
    addPlanActions(toolBar);
}

void PlanMenu::addHistoryActions(QToolBar& toolBar) {
    QAction* undo = named(histories_.createUndoAction(this), "undo");
    undo->setShortcut(QKeySequence::Undo);
    undo->setIconText(tr("Undo"));
    QAction* redo = named(histories_.createRedoAction(this), "redo");
    redo->setShortcuts(QKeySequence::Redo);
    redo->setIconText(tr("Redo"));
    // By default a tooltip repeats the text, and would take a module's name for markup.
    for (QAction* action : {undo, redo})
        connect(action, &QAction::changed, this,
                [action] { action->setToolTip(plainToolTip(action->text())); });
    addActions({undo, redo});
    toolBar.addSeparator();
    toolBar.addActions({undo, redo});
}

void PlanMenu::addPlannerActions(QToolBar& toolBar) {
    const auto placing = [this](Strategy strategy) {
        return [this, strategy] {
            edits::placeAutomatically(*document_, strategy, forAccelerate_->isChecked());
        };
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
    strategies->addSeparator();
    named(strategies->addAction(tr("What suits &llama.cpp"), this, placing(Strategy::LlamaCpp)),
          "for-llama-cpp");
    addMenuButton(toolBar, place, strategies, QToolButton::MenuButtonPopup);
    documentActions_ << place << strategies->menuAction();
}

void PlanMenu::addFuseAction(QToolBar& toolBar) {
    fuse_ = named(addAction(tr("&Fuse"), this, [this](bool fused) { edits::setFused(*document_, fused); }),
                  "fuse");
    fuse_->setCheckable(true);
    toolBar.addAction(fuse_);
}

void PlanMenu::addPlanActions(QToolBar& toolBar) {
    QMenu* plans = addMenu(tr("&Plans"));
    plans->addSeparator();
    QAction* copy = named(plans->addAction(tr("&New Plan from This One"), QKeySequence(tr("Ctrl+D")), this,
                                           [this] { edits::duplicatePlan(*document_); }),
                          "new-plan");
    plans->addAction(tr("&Rename…"), this,
                     [this] { askForPlanName(window_, *document_, document_->revision().activeIndex); });
    deletePlan_ = plans->addAction(
        tr("&Delete"), this, [this] { edits::deletePlan(*document_, document_->revision().activeIndex); });
    connect(plans, &QMenu::aboutToShow, this, [this, plans] { listPlans(*plans); });
    plan_ = named(new QAction(tr("Plan"), this), "plan");
    plan_->setToolTip(tr("A project can hold several plans, to compare"));
    addMenuButton(toolBar, plan_, plans, QToolButton::InstantPopup);
    documentActions_ << plan_ << copy << plans->menuAction();
}

void PlanMenu::listPlans(QMenu& menu) {
    qDeleteAll(std::exchange(planChoices_, {}));
    const Revision& revision = document_->revision();
    for (size_t index = 0; index < revision.plans.size(); ++index) {
        auto* choice = new QAction(withoutMnemonic(toQt(revision.plans[index].name)), &menu);
        choice->setCheckable(true);
        choice->setChecked(index == revision.activeIndex);
        connect(choice, &QAction::triggered, this, [this, index] { edits::switchPlan(*document_, index); });
        planChoices_ << choice;
    }
    menu.insertActions(menu.actions().constFirst(), planChoices_);
    deletePlan_->setEnabled(revision.plans.size() > 1);
}

void PlanMenu::follow(Document* document) {
    document_ = document;
    const bool isOpen = document != nullptr;
    if (isOpen) histories_.addStack(&document->history());
    histories_.setActiveStack(isOpen ? &document->history() : nullptr);
    for (QAction* action : std::as_const(documentActions_)) action->setEnabled(isOpen);
    const std::string obstacle =
        !isOpen ? "" : document->model().whyItCannotRun + document->model().whyItCannotFuse;
    fuse_->setEnabled(isOpen && obstacle.empty());
    fuse_->setChecked(isOpen && document->isFused());
    fuse_->setToolTip(
        obstacle.empty()
            ? tr("Run this plan with joined projections, and with no work on an encoder's padding")
            : QStringLiteral("<p>%1</p>").arg(toQt(obstacle).toHtmlEscaped()));
    plan_->setIconText(
        isOpen ? tr("Plan: %1 ").arg(shortened(toQt(document->revision().active().name), fontMetrics()))
               : tr("Plan "));
}

}  // namespace layerlane::ui
