#pragma once

#include <QMenu>

#include "ui/state/document.h"

namespace layerlane::ui {

/// The context menu of the selected modules, in the menu bar; and its keys, which work anywhere in the
/// window.
class SelectionMenu : public QMenu {
    Q_OBJECT

public:
    explicit SelectionMenu(QWidget& window);

    /// Null while no document may be edited.
    void follow(Document* document);

private:
    Document* document_ = nullptr;
};

}  // namespace layerlane::ui
