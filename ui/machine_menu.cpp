#include "ui/machine_menu.h"

#include "ui/common/menu_button.h"
#include "ui/dialogs/gpu_check_dialog.h"
#include "ui/dialogs/machine_dialog.h"
#include "ui/dialogs/size_dialog.h"
#include "ui/dialogs/ssh_dialogs.h"
#include "ui/state/edits.h"
#include "ui/state/my_machines.h"

namespace layerlane::ui {

MachineMenu::MachineMenu(QWidget& window, QToolBar& toolBar, Workbench& workbench)
    : QMenu(tr("&Machine"), &window),
      window_(window),
      workbench_(workbench),
      button_(named(new QAction(tr("Machine"), this), "machine")) {
    addPlanningActions();
    addSeparator();
    check_ =
        addAction(tr("C&heck my GPU…"), this, [this] { (new GpuCheckDialog(workbench_, &window_))->open(); });
    addSeparator();
    addComputer_ =
        named(addAction(tr("&Add a computer…"), this, &MachineMenu::askToAddComputer), "add-computer");
    removeComputer_ = addMenu(tr("Re&move a computer"));
    addAction(tr("&Connect over SSH…"), this, &MachineMenu::askToConnect);
    leave_ = addAction(tr("D&isconnect"), this, [this] { workbench_.moveTo({}); });
    connect(removeComputer_, &QMenu::aboutToShow, this, &MachineMenu::listComputers);
    addMenuButton(toolBar, button_, this, QToolButton::InstantPopup);
}

void MachineMenu::addPlanningActions() {
    realMachine_ = named(addAction(QString(), this, [this] { edits::describeMachine(*document_, nullptr); }),
                         "this-computer");
    describe_ = named(addAction(tr("&Describe a machine…"), this,
                                [this] { (new MachineDialog(*document_, &window_))->open(); }),
                      "describe-machine");
    forget_ = addMenu(tr("&Forget a machine"));
    connect(this, &QMenu::aboutToShow, this, &MachineMenu::listMyMachines);
    addSeparator();
    const auto askForGpu = [this] {
        askForSize(window_, tr("Add simulated GPU"), tr("How much memory does the card have?"), 8 * gibibyte,
                   [this](int64_t bytes) { edits::addSimulatedGpu(*document_, bytes); });
    };
    addGpu_ = named(addAction(tr("Add simulated &GPU…"), this, askForGpu), "add-gpu");
    removeGpu_ = named(addAction(tr("&Remove last simulated GPU"), this,
                                 [this] { edits::removeLastSimulatedGpu(*document_); }),
                       "remove-gpu");
}

void MachineMenu::listMyMachines() {
    qDeleteAll(std::exchange(myMachines_, {}));
    forget_->clear();
    for (const auto& [name, description] : myMachines()) {
        auto* action = new QAction(tr("Plan for %1").arg(withoutMnemonic(name)), this);
        action->setEnabled(document_ != nullptr && document_->revision().machine.described != description);
        connect(action, &QAction::triggered, this,
                [this, chosen = description] { edits::describeMachine(*document_, chosen); });
        insertAction(describe_, action);
        myMachines_ << action;
        forget_->addAction(withoutMnemonic(name), this, [forgotten = name] { forgetMachine(forgotten); });
    }
    forget_->menuAction()->setVisible(!myMachines_.isEmpty());
}

void MachineMenu::askToConnect() {
    askForHost(window_, workbench_.host(), [this](const QString& host) { workbench_.moveTo(host); });
}

void MachineMenu::askToAddComputer() {
    const std::vector<AddedHost>& hosts = document_->revision().machine.hosts;
    const auto missing = std::ranges::find_if(hosts, [this](const AddedHost& added) {
        return !added.access || !document_->computer().links.contains(added.host);
    });
    askForComputer(window_, missing != hosts.end() ? *missing : AddedHost(),
                   whyOnOneHost(document_->outline()),
                   [this](const AddedHost& added) { workbench_.addComputer(added); });
}

void MachineMenu::listComputers() {
    removeComputer_->clear();
    if (document_ == nullptr) return;
    for (const AddedHost& added : document_->revision().machine.hosts)
        removeComputer_->addAction(toQt(added.host.name()), this,
                                   [this, host = added.host] { workbench_.removeComputer(host); });
}

void MachineMenu::follow(Document* document) {
    document_ = document;
    const bool isOpen = document != nullptr;
    describe_->setEnabled(isOpen);
    check_->setEnabled(!workbench_.isBusy());
    addGpu_->setVisible(isOpen && document->canSimulateGpus());
    removeGpu_->setVisible(isOpen && document->machine().isSimulated());

    const QString& host = workbench_.host();
    const QString real = host.isEmpty() ? tr("this computer") : shortened(host, fontMetrics());
    const QString described = isOpen ? toQt(document->machine().describedAs) : QString();
    const size_t added = isOpen ? document->revision().machine.hosts.size() : 0;
    addComputer_->setEnabled(isOpen && described.isEmpty() && !workbench_.isBusy());
    removeComputer_->menuAction()->setVisible(added > 0);
    removeComputer_->setEnabled(!workbench_.isBusy());
    leave_->setVisible(!host.isEmpty());
    realMachine_->setText(tr("&Plan for %1").arg(real));
    realMachine_->setEnabled(!described.isEmpty());
    button_->setIconText(tr("Machine: %1 ")
                             .arg(!described.isEmpty() ? shortened(described, fontMetrics())
                                  : added > 0          ? tr("%1 + %2").arg(real).arg(added)
                                                       : real));
}

}  // namespace layerlane::ui
