#include "ui/selection_menu.h"

#include <QActionGroup>
#include <QShortcut>

#include "ui/placing/placement_menu.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

SelectionMenu::SelectionMenu(QWidget& window) : QMenu(tr("&Modules"), &window) {
    const auto bind = [&](const QKeySequence& key, auto action) {
        connect(new QShortcut(key, &window), &QShortcut::activated, this, [this, action] {
            if (document_ != nullptr) action(*document_);
        });
    };
    for (size_t position = 0; !keyOfLane(position).isEmpty(); ++position) {
        bind(keyOfLane(position), [position](Document& document) {
            const std::vector<MachineLane>& lanes = document.machine().lanes;
            if (position < lanes.size())
                edits::move(document, movableSelection(document), lanes[position].lane);
        });
    }
    bind(pinKey(), [](Document& document) { edits::togglePin(document, movableSelection(document)); });
    bind(everyLayerKey(), &selectInEveryLayer);

    connect(this, &QMenu::aboutToShow, this, [this] {
        clear();
        qDeleteAll(findChildren<QMenu*>(Qt::FindDirectChildrenOnly));
        qDeleteAll(findChildren<QActionGroup*>(Qt::FindDirectChildrenOnly));
        if (document_ != nullptr) addPlacementActions(*this, *document_);
    });
}

void SelectionMenu::follow(Document* document) {
    document_ = document;
    menuAction()->setEnabled(document != nullptr);
}

}  // namespace layerlane::ui
