#include "ui/placing/placement_menu.h"

#include <QActionGroup>

#include <algorithm>

#include "core/report/view/module_search.h"
#include "core/report/view/precision_offers.h"
#include "ui/common/icons.h"
#include "ui/common/text.h"
#include "ui/state/edits.h"

namespace layerlane::ui {
namespace {

/// The keys themselves belong to the window, so that they work with no menu open.
QString withKey(const QString& text, const QKeySequence& key) {
    return text + '\t' + key.toString(QKeySequence::NativeText);
}

}  // namespace

ModuleIds movableSelection(const Document& document) {
    return outermostWithTensors(document.outline(), document.selection());
}

QKeySequence keyOfLane(size_t position) {
    return position < 9 ? QKeySequence(QObject::tr("Ctrl+%1").arg(position + 1)) : QKeySequence();
}

QKeySequence pinKey() {
    return {QObject::tr("Ctrl+K")};
}

QKeySequence everyLayerKey() {
    return {QObject::tr("Ctrl+L")};
}

void selectInEveryLayer(Document& document) {
    document.select(inEveryLayer(document.outline(), document.selection()));
}

void addRunsOnActions(QMenu& menu, Document& document) {
    const ModuleIds modules = movableSelection(document);
    const Layout& layout = document.layout();
    const bool allOnGpus = std::ranges::all_of(
        modules, [&](ModuleId id) { return layout.laneInUse(id).value_or(Lane::cpu()).isGpu(); });
    if (allOnGpus) return;
    const Host host = layout[modules.front()].host();
    if (document.machine().gpuCount(host) == 0) return;
    auto* group = new QActionGroup(&menu);
    const auto offer = [&](const QString& text, Lane device, Lane promptOn) {
        QAction* action = menu.addAction(text, &document, [&document, modules, device, promptOn] {
            edits::runOn(document, modules, device, promptOn);
        });
        action->setCheckable(true);
        action->setChecked(std::ranges::all_of(modules, [&](ModuleId id) {
            return layout[id].runsOn == device && layout[id].promptOn == promptOn;
        }));
        group->addAction(action);
    };
    for (const MachineLane& each : document.machine().lanes) {
        const Lane lane = each.lane;
        if (lane.host() != host) continue;
        if (lane.isCpu()) offer(QObject::tr("Run on the CPU"), lane, Lane::cpu());
        if (!lane.isGpu()) continue;
        offer(QObject::tr("Stream to %1 to Run").arg(toQt(lane.label())), lane, Lane::cpu());
        offer(QObject::tr("Stream to %1 for Prompts Only").arg(toQt(lane.label())), Lane::cpu().on(host),
              lane);
    }
}

/// Offers each precision that would make the modules smaller, with the size that it gives.
void addPrecisionActions(QMenu& menu, Document& document) {
    const ModuleIds modules = movableSelection(document);
    auto* group = new QActionGroup(&menu);
    for (const PrecisionOffer& offer : precisionOffers(document.layout(), modules)) {
        QAction* action = menu.addAction(withoutMnemonic(toQt(offer.label)) + '\t' + bytesText(offer.bytes),
                                         &document, [&document, modules, precision = offer.precision] {
                                             edits::storeAs(document, modules, precision);
                                         });
        action->setCheckable(true);
        action->setChecked(offer.isChosen);
        group->addAction(action);
    }
}

void addPlacementActions(QMenu& menu, Document& document) {
    const ModuleIds modules = movableSelection(document);
    const std::vector<MachineLane>& lanes = document.machine().lanes;
    std::map<Host, QMenu*> menus{{Host(), &menu}};
    for (size_t position = 0; position < lanes.size(); ++position) {
        const Lane lane = lanes[position].lane;
        QMenu*& own = menus[lane.host()];
        if (own == nullptr) own = menu.addMenu(QObject::tr("Move to %1").arg(toQt(lane.host().name())));
        own->addAction(laneIcon(lane),
                       withKey(QObject::tr("Move to %1").arg(toQt(lane.label())), keyOfLane(position)),
                       &document, [&document, modules, lane] { edits::move(document, modules, lane); })
            ->setEnabled(whyCannotMove(document.layout(), modules, lane).empty());
    }
    menu.addSeparator();
    addRunsOnActions(menu, document);
    menu.addSeparator();
    QMenu* precisions = menu.addMenu(QObject::tr("&Store As"));
    if (!modules.empty()) addPrecisionActions(*precisions, document);
    menu.addAction(withKey(edits::arePinned(document, modules) ? QObject::tr("Un&pin")
                                                               : QObject::tr("&Pin Against Auto-place"),
                           pinKey()),
                   &document, [&document, modules] { edits::togglePin(document, modules); });
    for (QAction* action : menu.actions()) action->setEnabled(action->isEnabled() && !modules.empty());
    menu.addSeparator();
    menu.addAction(withKey(QObject::tr("Select This in &Every Layer"), everyLayerKey()), &document,
                   [&document] { selectInEveryLayer(document); })
        ->setEnabled(inEveryLayer(document.outline(), document.selection()) != document.selection());
}

void showMenu(QWidget& parent, Document& document, const QPoint& screenPosition,
              void (*fill)(QMenu&, Document&)) {
    if (document.selection().empty()) return;
    auto* menu = new QMenu(&parent);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    fill(*menu, document);
    menu->popup(screenPosition);
}

}  // namespace layerlane::ui
