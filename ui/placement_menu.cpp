#include "ui/placement_menu.h"

#include <QActionGroup>
#include <QMenu>

#include <algorithm>

#include "core/plan/stored_form.h"
#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {
namespace {

ModuleIds selectionWithWeights(const Document& document) {
    ModuleIds modules = document.selection();
    std::erase_if(modules, [&](ModuleId id) { return !document.outline()[id].holdsTensors; });
    return modules;
}

QMenu* makePassingMenu(QWidget& parent) {
    auto* menu = new QMenu(&parent);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    return menu;
}

void addRunsOnActions(QMenu& menu, Document& document, const ModuleIds& modules) {
    const bool allOnGpus = std::ranges::all_of(
        modules, [&](ModuleId id) { return document.layout().laneOf(id).value_or(Lane::cpu()).isGpu(); });
    if (document.machine().gpuCount() == 0 || allOnGpus) return;
    menu.addSeparator();
    for (const MachineLane& each : document.machine().lanes) {
        if (each.lane.isDisk()) continue;
        menu.addAction(each.lane.isGpu() ? QObject::tr("Stream to %1 to run").arg(toQt(each.lane.label()))
                                         : QObject::tr("Run on the CPU"),
                       &document,
                       [&document, modules, lane = each.lane] { document.runModulesOn(modules, lane); });
    }
}

/// Offers each precision that would make the modules smaller, with the size that it gives.
void addPrecisionActions(QMenu& menu, Document& document, const ModuleIds& modules) {
    auto* group = new QActionGroup(&menu);
    int64_t fullSize = 0;
    for (const Precision precision : allPrecisions) {
        const Layout changed(document.outline(),
                             storedAs(document.plan(), document.layout(), modules, precision));
        int64_t bytes = 0;
        for (const ModuleId id : modules) bytes += storedBytes(changed, id);
        if (precision == Precision::Model) fullSize = bytes;
        if (precision != Precision::Model && bytes >= fullSize) continue;
        const QString name = precisionText(precision, document.model().dtype);
        QAction* action = menu.addAction(
            (precision == Precision::Model ? QObject::tr("%1, the model's own\t%2")
                                           : QStringLiteral("%1\t%2"))
                .arg(name, bytesText(bytes)),
            &document, [&document, modules, precision] { document.storeModulesAs(modules, precision); });
        action->setCheckable(true);
        action->setChecked(changed.placesAlike(document.layout()));
        group->addAction(action);
    }
}

}  // namespace

void showPlacementMenu(QWidget& parent, Document& document, const QPoint& screenPosition) {
    const ModuleIds modules = selectionWithWeights(document);
    if (modules.empty()) return;
    QMenu* menu = makePassingMenu(parent);
    for (const MachineLane& each : document.machine().lanes) {
        menu->addAction(laneIcon(each.lane), QObject::tr("Move to %1").arg(toQt(each.lane.label())),
                        &document,
                        [&document, modules, lane = each.lane] { document.moveModules(modules, lane); });
    }
    addRunsOnActions(*menu, document, modules);
    menu->addSeparator();
    addPrecisionActions(*menu->addMenu(QObject::tr("Store as")), document, modules);
    const bool pinned =
        std::ranges::all_of(modules, [&](ModuleId id) { return document.layout()[id].pinned; });
    menu->addAction(pinned ? QObject::tr("Unpin") : QObject::tr("Pin, so that Auto-place leaves it"),
                    &document, [&document, modules, pinned] { document.pinModules(modules, !pinned); });
    menu->popup(screenPosition);
}

void showPrecisionMenu(QWidget& parent, Document& document, const QPoint& screenPosition) {
    QMenu* menu = makePassingMenu(parent);
    addPrecisionActions(*menu, document, selectionWithWeights(document));
    menu->popup(screenPosition);
}

}  // namespace layerlane::ui
