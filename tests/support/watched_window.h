#pragma once

#include "ui/main_window.h"

namespace layerlane::test {

/// The main window, with a way to its state for tests and benchmarks.
class WatchedWindow final : public ui::MainWindow {
public:
    using MainWindow::MainWindow;

    ui::Workbench& workbench() const { return *findChild<ui::Workbench*>({}, Qt::FindDirectChildrenOnly); }
};

}  // namespace layerlane::test
